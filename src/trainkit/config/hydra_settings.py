"""Every `hydra.*` value that differs from Hydra's default acts, or is refused with its cause."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from trainkit.common.errors import UserError
from trainkit.config.composer import Composer
from trainkit.config.nested import flatten
from trainkit.config.overrides import Override
from trainkit.config.references import OUTPUT_DIR, references, substituted
from trainkit.config.schema import section_defaults
from trainkit.config.validation import escape

_ACTING = (
    "mode", "searchpath", "launcher", "help", "hydra_help", "run.dir", "sweep.dir", "job.name",
    "job.env_set", "job.config.override_dirname", "sweeper.params", "sweeper.n_trials",
    "sweeper.n_jobs", "sweeper.direction", "sweeper.sampler",
)  # fmt: skip
_SET_BY_HYDRA = ("runtime", "overrides", "job.config_name", "job.override_dirname")
_LOGGING = "trainkit prints its own progress, and leaves Python's logging as your code sets it."
_CAUSES = {
    "sweep.subdir": "A trial's folder is named by its number and settings, for resume to find.",
    "output_subdir": "A record always keeps its config in .hydra.",
    "job.chdir": "Trials train together, in the folder where the command was given. For a path in "
    "a trial's own folder, write ${hydra:runtime.output_dir}.",
    "job.env_copy": "Workers inherit this environment. Set a variable with hydra.job.env_set.",
    "callbacks": "Trials train in stacks, and not as Hydra's jobs. Lightning's callbacks go under "
    "the top-level callbacks.",
    **dict.fromkeys(("job_logging", "hydra_logging", "verbose"), _LOGGING),
    **dict.fromkeys(
        ("sweeper.storage", "sweeper.study_name"),
        "The study is study.log in the sweep's folder, under the name trainkit.",
    ),
    "sweeper.max_batch_size": "sweep.max_stack limits the trials that train together.",
    "sweeper.search_space": "List the ranges under hydra.sweeper.params.",
    "sweeper.max_failure_rate": "sweep.fail_fast=true stops at the first failed trial.",
    "sweeper._target_": "The sweepers are hydra/sweeper=basic and hydra/sweeper=optuna.",
}
_OPTUNA = "hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper"
_SAMPLERS = ("optuna.samplers.TPESampler", "optuna.samplers.RandomSampler")
_DIRECTIONS = {"minimize": "min", "maximize": "max"}
_OF_EACH_TRIAL = {
    "runtime.output_dir": OUTPUT_DIR,
    "job.num": "hydra:job.num",
    "job.id": "hydra:job.num",
}


@cache
def _defaults() -> dict[str, Any]:
    return flatten(Composer().compose([])["hydra"])


def _under(key: str, sections: Any) -> str | None:
    return next((each for each in sections if f"{key}.".startswith(f"{each}.")), None)


def changed_settings(composed: dict[str, Any]) -> dict[str, Any]:
    """By their keys under `hydra`. Raises if any of them cannot act."""
    defaults = _defaults()
    changed = {
        key: value
        for key, value in flatten(composed["hydra"]).items()
        if value != defaults.get(key)
        and not _under(key, _SET_BY_HYDRA)
        and (key, value) not in (("job.chdir", False), ("sweeper._target_", _OPTUNA))
    }
    refused = {_under(key, _CAUSES) or key for key in changed if not _under(key, _ACTING)}
    if refused:
        unknown = "trainkit has no such setting."
        lines = (f"hydra.{k} cannot act. {_CAUSES.get(k, unknown)} Leave it out." for k in refused)
        raise UserError("\n".join(sorted(lines)))
    return changed


def as_overrides(
    composed: dict[str, Any], typed: Sequence[Override], is_sweep: bool
) -> Iterator[Override]:
    """Hydra's settings that are ours by another name. The command line wins over a file."""
    changed, keys = changed_settings(composed), {override.key for override in typed}
    ours, defaults = flatten(composed), flatten(section_defaults())
    names = {"sweep.dir" if is_sweep else "run.dir": "out", "sweeper.direction": "monitor_mode"}
    names |= {"sweeper.n_trials": "sweep.trials", "sweeper.n_jobs": "sweep.batch"}
    for theirs, key in names.items():
        if (value := changed.get(theirs)) is None:
            continue
        if key == "monitor_mode" and not (value := _DIRECTIONS.get(str(value).lower())):
            raise UserError(f"hydra.{theirs} is minimize or maximize: a search has one figure.")
        is_typed = f"hydra.{theirs}" in keys
        is_set = key in keys or ours.get(key) != defaults[key]
        if is_set and is_typed == (key in keys) and ours.get(key) != value:
            raise UserError(f"hydra.{theirs} and {key} are one setting, given twice. Keep one.")
        if key not in keys:
            yield Override(key, (value,))


def sampler_of(composed: dict[str, Any]) -> dict[str, Any] | None:
    """Optuna's sampler, if Hydra's settings name one."""
    if (sampler := composed["hydra"]["sweeper"].get("sampler")) is None:
        return None
    if not isinstance(sampler, dict) or sampler.get("_target_", _SAMPLERS[0]) not in _SAMPLERS:
        raise UserError(f"hydra.sweeper.sampler._target_ is {' or '.join(_SAMPLERS)}.")
    return {key: value for key, value in sampler.items() if value is not None}


def variables_to_set(composed: dict[str, Any], now: datetime) -> dict[str, str]:
    """hydra.job.env_set. What it takes from the environment may be a secret, and stays open."""
    wanted = with_hydra_values(composed["hydra"]["job"]["env_set"], composed, now, env_set={})
    for name, value in wanted.items():
        if any(not each.startswith("oc.env:") for each in references(value)):
            raise UserError(
                f"hydra.job.env_set.{name} is one value for all trials, so it cannot refer to "
                "their settings or folders. Write it out."
            )
    return {name: str(value) for name, value in wanted.items()}


def _override_dirname(hydra: dict[str, Any]) -> str:
    """Hydra's own would hold the ++ that we add, and `out`, which is often made from this."""
    style = hydra["job"]["config"]["override_dirname"]
    pairs = sorted(text.removeprefix("++").partition("=") for text in hydra["overrides"]["task"])
    left_out = ("out", *style["exclude_keys"])
    items = (f"{key}{style['kv_sep']}{value}" for key, _, value in pairs if key not in left_out)
    return escape(style["item_sep"].join(items))


def with_hydra_values(
    config: Any, composed: dict[str, Any], now: datetime, env_set: dict[str, str]
) -> Any:
    """Fix `${hydra:…}` and `${now:…}`, so that a record means the same later and elsewhere."""

    def value_of(name: str) -> Any:
        resolver, _, argument = name.partition(":")
        if resolver == "now":
            return escape(now.strftime(argument.strip("'\"")))
        if resolver == "oc.env":
            return env_set.get(argument.partition(",")[0].strip(), ...)
        if not name.startswith(("hydra:", "hydra.")):
            return ...
        if (key := name[len("hydra:") :].strip()) in _OF_EACH_TRIAL:
            return f"${{{_OF_EACH_TRIAL[key]}}}"
        value = composed["hydra"]
        for part in key.split("."):
            value = value.get(part, "???") if isinstance(value, dict) else "???"
        if value == "???" or key in ("run.dir", "sweep.dir", "sweep.subdir"):
            raise UserError(f"${{{name}}} has no value. A run's folder is ${{{OUTPUT_DIR}}}.")
        if key == "job.override_dirname":
            return _override_dirname(composed["hydra"])
        if value == "UNKNOWN_NAME":  # Hydra's, where no script of its own names the job
            return "trainkit"
        return escape(value) if key == "runtime.cwd" else getattr(value, "name", value)

    return substituted(config, value_of)
