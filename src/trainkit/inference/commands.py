"""`trainkit predict`, `explain` and `export`. Each imports only what it needs."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from trainkit.common import terminal
from trainkit.common.errors import UserError
from trainkit.common.exclusive import exclusive_torch
from trainkit.common.files import is_our_output, remember_output, replacing
from trainkit.common.text import counted
from trainkit.inference.csv_output import write_csv
from trainkit.inference.predictor import Average, Predictor, load
from trainkit.inputs.images.files import is_image
from trainkit.inputs.table.settings import settings_as_flags
from trainkit.runs.folders import is_record_file
from trainkit.runs.record import RUN_FILE


def predict(
    run: Path,
    source: Path,
    output: Path | None = None,
    rolling: bool = False,
    trust_code: bool = False,
    overwrite: bool = False,
    interval: float | None = None,
    **reading: Any,
) -> None:
    predictor = load(run, trust_code)
    if output:
        _check_output(output, "--output", overwrite, predictor.path, source)
    with settings_as_flags():
        predictions = predictor.predictions(source, rolling, interval, **reading)
    frame = predictions.frame
    for text in (*predictions.notes, *(f"Warning: {each}" for each in predictions.cautions)):
        terminal.remark(text)
    if output:
        with _writing(output) as file:
            write_csv(frame, file)
        terminal.say(f"Wrote {counted(len(frame), 'row')} to {output}")
        return
    write_csv(frame, content := io.BytesIO())
    if sys.stdout.isatty():  # where the cells' control codes would be obeyed
        terminal.say(content.getvalue().decode().removesuffix("\n"))
    else:
        sys.stdout.buffer.write(content.getbuffer())
        sys.stdout.flush()


def explain(
    run: Path, unit: int | None = None, row: int | None = None, trust_code: bool = False
) -> None:
    from trainkit.inference import explanation
    from trainkit.inference.narration import show_explanation
    from trainkit.runs.replay import recorded_dataset

    predictor = load(run, trust_code)
    if isinstance(predictor, Average):
        count, predictor = len(predictor.members), predictor.members[0]
        terminal.say(f"This is the first of the {count} models that are averaged: {predictor.path}")
    if not predictor.path.with_name(RUN_FILE).is_file():
        raise UserError(
            f"{predictor.path} has no {RUN_FILE} beside it, and explaining needs the rows that it "
            "records. Name the run's folder."
        )
    if not predictor.target.is_scored:
        raise UserError(
            "Explaining needs a score, and only your own code knows what this model's outputs "
            "mean. trainkit.load(RUN, trust_code=True).network gives the model to look into."
        )
    dataset = recorded_dataset(predictor.path.parent, trust_code)
    show_explanation(explanation.explain(predictor, dataset, unit, row or 0))


def export(
    predictor: Predictor, onnx: Path, end_to_end: bool = False, overwrite: bool = False
) -> list[str]:
    """Write the file, and return what its user needs to know."""
    from trainkit.inference import onnx_export, onnx_table

    _check_output(onnx, "--onnx", overwrite, predictor.path)
    with exclusive_torch():
        convert = onnx_table.end_to_end if end_to_end else onnx_export.network_alone
        content, remarks = convert(predictor)
    with _writing(onnx) as file:
        file.write(content)
    return remarks


def _check_output(
    output: Path, flag: str, overwrite: bool, model: Path, source: Path | None = None
) -> None:
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name a file with {flag}.")
    place = output.resolve()
    is_input = place.exists() and any(
        given and given.exists() and place.samefile(given) for given in (model, source)
    )
    if source and place.is_relative_to(source.resolve()):  # where it would be read next time
        is_input = is_input or is_image(place.name) or place.suffix.lower() == ".parquet"
    if is_input or is_record_file(place):
        what = "is this command's input" if is_input else "is the place of a run's own file"
        raise UserError(f"{output} {what}. Name another file with {flag}.")
    if not overwrite and place.is_file() and place.stat().st_size and not is_our_output(place):
        raise UserError(
            f"{output} exists, and trainkit did not write it, or it has since been edited or "
            f"trained on. Name another file with {flag}, or replace it with --overwrite."
        )


@contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            with path.open("wb") as file:
                yield file
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as scratch, scratch.open("wb") as file:
            yield file
        remember_output(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
