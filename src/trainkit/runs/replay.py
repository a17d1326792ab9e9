"""Getting back from a record to the config and the rows that it was made from."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.config.trial import Origin
from trainkit.config.validation import settle
from trainkit.inputs import loading
from trainkit.inputs.dataset import Dataset
from trainkit.runs.folders import REFIT_FOLDER
from trainkit.runs.record import RunRecord, read_run

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-3, 1e-6
_SCRATCH_MARK = ".scratch"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A place to train a record again. What trains there is no new run, so no logger gets it."""
    with tempfile.TemporaryDirectory(prefix="trainkit-") as place:
        Path(place, _SCRATCH_MARK).touch()
        yield Path(place).resolve()


def is_scratch(folder: Path) -> bool:
    return ((folder.parent if folder.name == REFIT_FOLDER else folder) / _SCRATCH_MARK).exists()


def origin_of(record: RunRecord) -> Origin:
    return Origin(**record.model_dump(include=set(Origin.model_fields)))


def check_unchanged(dataset: Dataset, recorded_digest: str) -> None:
    if dataset.digest != recorded_digest:
        raise UserError(
            f"The data has changed since it was recorded (data digest {recorded_digest[:12]} then, "
            f"{dataset.digest[:12]} now). Put the original back, or start a new run."
        )


def figures_agree(before: float | None, after: float | None, tolerant: bool = True) -> bool:
    if before is None or after is None or not tolerant:
        return before == after
    return math.isclose(before, after, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)


def recorded_dataset(folder: Path, trust_code: bool = False) -> Dataset:
    record = read_run(folder)
    config, _ = settle(record.config)
    if config.data.source == "dataset" and not trust_code:
        raise UserError(
            "This run's data comes from code that its record names. To run it, add --trust-code."
        )
    if not trust_code:  # a stranger's record must not set this process's variables
        record.env_set = {}
    with origin_of(record).entered():
        dataset = loading.load(config.data)
    check_unchanged(dataset, record.data.digest)
    return dataset
