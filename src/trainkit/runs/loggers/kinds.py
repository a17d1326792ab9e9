"""One trial's run in one Lightning logger.

Lightning's interface cannot name a run, continue one, or keep two open. A subclass adds that for
each logger that trainkit ships a config for.
"""

import os
import pkgutil
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from filelock import FileLock

from trainkit.common.building import build
from trainkit.common.errors import import_extra
from trainkit.runs.record import Status

Rows = Sequence[tuple[int, Mapping[str, float]]]  # each a step, and its figures

_MLFLOW_BATCH = 1000  # the most that its server takes


class Identity(NamedTuple):
    id: str  # the same after a resume
    name: str
    folder: Path
    group: str | None  # the sweep's name
    tags: list[str]
    notes: str | None


class Run:
    """In a logger of any kind. After a resume it gets the whole history again."""

    extra: ClassVar[str | None] = None

    def __init__(self, spec: Mapping[str, Any], trial: Identity) -> None:
        if self.extra:
            import_extra(self.extra, self.extra)
        self.trial = trial
        self.given = {key: value for key, value in spec.items() if value not in (None, [])}
        self.logger = self.built()

    def built(self) -> Any:
        # Left to number its own versions, a logger would give trials of one stack the same.
        version = f"{self.trial.folder.name}-{self.trial.id[:8]}"
        return build(self.given, save_dir=str(self.trial.folder), version=version)

    def start(self, settings: dict[str, Any]) -> int:
        """Returns how many rows of the history the run has already."""
        self.logger.log_hyperparams(settings)
        return 0

    def log(self, rows: Rows) -> None:
        for step, figures in rows:
            self.logger.log_metrics(dict(figures), step)
        self.logger.save()

    def end(self, status: Status) -> None:
        self.logger.finalize("success" if _went_well(status) else "failed")


class CsvRun(Run):
    def built(self) -> Any:
        own = self.trial.folder
        if not Path(self.given.get("save_dir", own)).resolve().is_relative_to(own):
            return super().built()
        return build(self.given, save_dir=str(own), name="csv", version="")

    def start(self, settings: dict[str, Any]) -> int:
        with warnings.catch_warnings(action="ignore"):  # that a resume replaces metrics.csv
            return super().start(settings)

    def end(self, status: Status) -> None:
        self.logger.log_hyperparams({"status": status})
        super().end(status)


class MlflowRun(Run):
    extra = "mlflow"

    def built(self) -> Any:
        trial = self.trial
        tags = dict.fromkeys(trial.tags, "true") | {"trainkit.id": trial.id}
        ours = {"trainkit.sweep": trial.group, "mlflow.note.content": trial.notes}
        tags |= {name: value for name, value in ours.items() if value} | self.given.get("tags", {})
        local = None if "save_dir" in self.given else f"sqlite:///{Path('mlflow.db').resolve()}"
        uri = os.environ.get("MLFLOW_TRACKING_URI", local)
        self.spec: dict[str, Any] = {"run_name": trial.name, "tracking_uri": uri}
        self.spec |= self.given | {"tags": tags}
        with self._lock():
            return build(self.spec)

    def start(self, settings: dict[str, Any]) -> int:
        from mlflow import MlflowClient

        store = MlflowClient(self.spec["tracking_uri"] or f"file:{self.given['save_dir']}")
        name = self.spec.get("experiment_name", "lightning_logs")
        with self._lock():
            found = store.get_experiment_by_name(name)
            place = self.spec.get("artifact_location")
            experiment = found.experiment_id if found else store.create_experiment(name, place)
        earlier = store.search_runs([experiment], f"tags.`trainkit.id` = '{self.trial.id}'")
        if not earlier:
            return super().start(settings)
        run_id = earlier[0].info.run_id
        self.logger = build(self.spec | {"run_id": run_id})
        store.update_run(run_id, "RUNNING")
        return len(store.get_metric_history(run_id, self._key("epoch")))

    def log(self, rows: Rows) -> None:
        """In batches, since a request for each row would take longer than its epoch."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        metrics = [Metric(self._key(k), v, now, step) for step, row in rows for k, v in row.items()]
        for start in range(0, len(metrics), _MLFLOW_BATCH):
            batch = metrics[start : start + _MLFLOW_BATCH]
            self.logger.experiment.log_batch(self.logger.run_id, batch)

    def end(self, status: Status) -> None:
        self.logger.experiment.set_tag(self.logger.run_id, "trainkit.status", status)
        ending = "success" if _went_well(status) else "failed"
        self.logger.finalize("KILLED" if status == "interrupted" else ending)

    def _key(self, name: str) -> str:
        name = "-".join(filter(None, (self.given.get("prefix"), name)))
        return "".join(c if c.isalnum() or c in "_-. /" else "_" for c in name)

    def _lock(self) -> FileLock:
        """Stacks that start together would each create the store's tables, and the experiment."""
        sweep = self.trial.folder.parent if self.trial.group else self.trial.folder
        return FileLock(sweep / ".mlflow.lock")


class WandbRun(Run):
    extra = "wandb"

    def built(self) -> Any:
        trial = self.trial
        ours = {
            "id": trial.id,
            "name": trial.name,
            "group": trial.group,
            "notes": trial.notes,
            "project": os.environ.get("WANDB_PROJECT", "trainkit"),
            "settings": {"silent": True, "console": "off"},  # a stack's trials share one terminal
        }
        tags = list(dict.fromkeys([*trial.tags, *self.given.get("tags", [])]))
        spec = ours | self.given | {"tags": tags, "reinit": "create_new"}
        # Lightning's `offline` changes the environment of the whole process.
        return build(spec | {"mode": "offline"} if spec.pop("offline", False) else spec)

    def start(self, settings: dict[str, Any]) -> int:
        super().start(settings)
        return self.logger.experiment.step

    def end(self, status: Status) -> None:
        self.logger.experiment.summary["status"] = status
        self.logger.experiment.finish(exit_code=int(not _went_well(status)))


# By name, since `lightning` and `pytorch_lightning` each have a class of their own.
_KINDS = {"CSVLogger": CsvRun, "MLFlowLogger": MlflowRun, "WandbLogger": WandbRun}


def make_run(spec: Mapping[str, Any], trial: Identity) -> Run:
    try:
        ancestors = pkgutil.resolve_name(spec["_target_"]).__mro__
    except (ImportError, AttributeError, ValueError):  # a function, or what `build` will report
        ancestors = ()
    run = next((_KINDS[a.__name__] for a in ancestors if a.__name__ in _KINDS), Run)(spec, trial)
    if not hasattr(run.logger, "log_metrics"):
        raise TypeError(f"{spec['_target_']} is not a Lightning logger")
    return run


def _went_well(status: Status) -> bool:
    return status in ("finished", "pruned")
