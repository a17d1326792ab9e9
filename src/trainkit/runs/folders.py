"""Where records go: one folder for each command, without replacing a user's files."""

import itertools
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
import yaml
from filelock import FileLock, Timeout

from trainkit.common.errors import UserError
from trainkit.common.fields import RERUN
from trainkit.common.files import write_atomically
from trainkit.runs.record import RUN_FILE, read_run_head

SWEEP_FILE = "sweep.json"
SUMMARY_FILE = "summary.csv"
STUDY_FILE = "study.log"
CHECKPOINT_FILE = "checkpoint.pt"
CHECKPOINT_FOLDER = "checkpoints"
REFIT_FOLDER = "refit"
LOCK_FILE = ".lock"
REPORT_FILE = "report.html"

_TIME = "%Y-%m-%d_%H-%M-%S"

# Exact patterns, relative to the record's folder, because whatever they match may be deleted.
_TRIAL = r"\d+(_.+)?"
_STACK = r"stack-\d+(-\d+)?"
_SCRATCH = (  # as `replacing` names them; an event file's ends in its time
    rf"(\.hydra/|checkpoints/)?\.\d+\.(run|model|checkpoint|report|config|overrides|sweep|summary"
    rf"|study|{_STACK}|[a-z.]*\d{{10}}\.\d+)\.partial(\.lock.*)?"
)
_OF_A_RUN = (
    r"run\.json|model\.json|model\.safetensors|checkpoint\.pt"
    rf"|({RERUN}/)?events\.out\.tfevents\..*\.trainkit"
    r"|\.hydra/(config|overrides)\.yaml|traceback\.txt|csv/(metrics\.csv|hparams\.yaml)"
)
_OF_A_SWEEP = rf"sweep\.json|summary\.csv|study\.log|checkpoints/({_STACK}\.pt|\.{_STACK}\.lock)"


def label(settings: Mapping[str, Any]) -> str:
    """Settings as part of a folder's name, which is what TensorBoard calls the run."""

    def short(value: Any) -> str:
        if isinstance(value, list):
            return "-".join(map(short, value))
        if isinstance(value, float):
            return f"{value:.4g}"
        return "null" if value is None else Path(str(value)).name

    text = ",".join(f"{key}={short(value)}" for key, value in settings.items())
    return re.sub(r"[^\w.,=+-]+", "_", text, flags=re.ASCII)[:100].rstrip(".")


def short_label(settings: Mapping[str, Any], length: int = 48) -> str:
    """Windows allows a path 260 characters, which a sweep's and a trial's names must share."""
    named = {key: value for key, value in settings.items() if key not in ("tags", "notes")}
    if len(text := label(named)) > length:
        text = ",".join(label({key.rpartition(".")[2]: value}) for key, value in named.items())
    if len(text) > length:  # between settings, since half a number would read as another
        text = text[: length + 1].rsplit(",", 1)[0]
    return text[:length].rstrip(".")


def new_folder(name: str) -> Path:
    """A folder under runs/ that no other command has, even one started in the same instant."""
    stem = f"{time.strftime(_TIME)}_{name}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}_{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
    raise AssertionError


def rerun_folder(replaced: Iterable[Path]) -> str | None:
    """Where event files go once these files are replaced, if TensorBoard may have read some."""
    was_read = any("tfevents" in file.name for file in replaced)
    return f"rerun_{time.strftime(_TIME)}" if was_read else None


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder against other commands. The lock dies with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another trainkit command is working in {folder}.") from None
    with lock:
        yield


def files_in_the_way(
    folder: Path, is_sweep: bool, overwrite: bool, inputs: Iterable[str], refits: bool = False
) -> list[Path]:
    """The earlier record's files. Raises unless they may go and no other file would be lost."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise UserError(f"out={folder} cannot be a folder: a file is in the way.")
    ours = _written_by_trainkit(folder)
    if ours and not overwrite:
        raise UserError(
            f"{folder} already holds a record. Choose another folder, add overwrite=true to "
            f"replace it, or finish it with: trainkit resume {folder}"
        )
    needed = _matching(folder, _OF_A_SWEEP if is_sweep else _OF_A_RUN)
    needed += trial_records(folder) if is_sweep else []
    needed += _matching(folder / REFIT_FOLDER, _OF_A_RUN) if refits else []
    if foreign := [file for file in needed if file not in ours]:
        raise UserError(f"{foreign[0]} is in the way, and is no part of a record. Move it first.")
    if read := {Path(path).resolve() for path in inputs} & {file.resolve() for file in ours}:
        raise UserError(f"{read.pop()} is this run's input. Choose another folder with out=…")
    return ours + scratch_files(folder)


def remove(files: Iterable[Path], within: Path) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):  # a folder that holds anything else stays
            for parent in itertools.takewhile(lambda path: path != within, file.parents):
                parent.rmdir()


def scratch_files(folder: Path) -> list[Path]:
    """What a killed command left half written in the folder of a run, a trial or a sweep."""
    return _matching(folder, _SCRATCH)


def is_record_file(file: Path) -> bool:
    """Whether a record keeps a file under this name, which is then no place for other output."""
    file = file.resolve()
    if file.name == SUMMARY_FILE:  # a common name, which only a sweep's folder reserves
        return file.with_name(SWEEP_FILE).exists()
    names = (file.name, f"{file.parent.name}/{file.name}")
    pattern = f"{_OF_A_RUN}|{_OF_A_SWEEP}|{re.escape(LOCK_FILE)}"
    return any(re.fullmatch(pattern, name) for name in names)


def is_report(file: Path) -> bool:
    return _is_marked(file, rb'<meta name="generator" content="trainkit">')


def _written_by_trainkit(folder: Path) -> list[Path]:
    # An old report would describe the replaced record.
    report = [folder / REPORT_FILE] * is_report(folder / REPORT_FILE)
    if is_refit(refit := folder / REFIT_FOLDER):
        report += _written_by_trainkit(refit) + scratch_files(refit)
    if _has_format(folder / RUN_FILE):
        return report + _matching(folder, _OF_A_RUN)
    if not _has_format(folder / SWEEP_FILE):
        return []
    trials = [file.parent for file in trial_records(folder) if _has_format(file)]
    of_trials = [file for trial in trials for file in _written_by_trainkit(trial)]
    of_trials += [file for trial in trials for file in scratch_files(trial)]
    return report + of_trials + _matching(folder, _OF_A_SWEEP)


def trial_records(folder: Path) -> list[Path]:
    """Not those of runs that are named by their date, as in a sweep with out=runs."""
    files = sorted(folder.glob(f"[0-9]*/{RUN_FILE}"))
    return [file for file in files if re.fullmatch(_TRIAL, file.parent.name)]


def is_trial(folder: Path) -> bool:
    folder = folder.resolve()
    return bool(re.fullmatch(_TRIAL, folder.name)) and folder.with_name(SWEEP_FILE).exists()


def is_refit(folder: Path) -> bool:
    """Rather than a run of the user's that has this name."""
    if folder.name == REFIT_FOLDER:
        with suppress(UserError):
            return bool(read_run_head(folder).config["data"].get("all_rows"))
    return False


def _matching(folder: Path, pattern: str) -> list[Path]:
    """run.json and sweep.json come last, so that a removal cut short still leaves a record."""
    found = [
        file
        for below in ("", ".hydra/", "csv/", f"{CHECKPOINT_FOLDER}/", "rerun_*/")
        for file in folder.glob(f"{below}*")
        if re.fullmatch(pattern, file.relative_to(folder).as_posix())
    ]
    return sorted(found, key=lambda file: file.name in (RUN_FILE, SWEEP_FILE))


def _has_format(file: Path) -> bool:
    return _is_marked(file, rb'"format":\s*"trainkit-')


def _is_marked(file: Path, mark: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return re.search(mark, opened.read(500)) is not None


def write_hydra_files(folder: Path, config: dict[str, Any], overrides: list[str]) -> None:
    (folder / ".hydra").mkdir(exist_ok=True)
    sections = (_as_yaml(orjson.dumps({key: value})) for key, value in config.items())
    write_atomically(folder / ".hydra/config.yaml", b"".join(sections))
    write_atomically(folder / ".hydra/overrides.yaml", _as_yaml(orjson.dumps(overrides)))


@lru_cache(maxsize=1024)
def _as_yaml(json: bytes) -> bytes:
    """Cached, because YAML is slow to write and most sections are the same in every trial."""
    return yaml.safe_dump(orjson.loads(json), sort_keys=False, allow_unicode=True).encode()
