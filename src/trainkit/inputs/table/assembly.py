"""From a parsed table to a Dataset: split, fit on the training rows, encode."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import Dependence
from trainkit.common.text import listed
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit
from trainkit.inputs.table.columns import Fitted
from trainkit.inputs.table.encoder import TableEncoder, check_values
from trainkit.inputs.table.kinds import category
from trainkit.inputs.table.labelled import labelled_rows
from trainkit.inputs.table.notes import column_notes, target_notes
from trainkit.inputs.table.parsed import ParsedTable
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.threads import in_threads
from trainkit.inputs.table.training_rows import TrainingRows


def assemble(parsed: ParsedTable, apart: Mapping[str, Table], config: DataConfig) -> Dataset:
    """`apart` holds the "validation" and "test" rows that came in files of their own."""
    column, by = parsed.target, parsed.split_by
    groups, times = (by.groups, by.times) if by else (None, None)
    groups_or_copies = groups if by else parsed.copies
    named = {"group" if times is None else "time": by.column} if by else {}
    try:
        split = partition_rows(
            len(parsed.index),
            config.model_copy(update=named),
            classes=column.target.strata(column.values),
            groups=groups_or_copies,
            times=times,
            class_name=column.target.name if parsed.has_header else "class",
        )
    except UserError as error:
        raise UserError(f"{error} {by.note}") if by and by.note else error from None
    target = column.target.fitted(column.values[split.train], config.scaling == "standard")
    training = TrainingRows(
        split.train,
        target,
        column.values[split.train],
        None if groups_or_copies is None else groups_or_copies[split.train],
        None if times is None else times[split.train],
        None if parsed.weights is None else parsed.weights[split.train],
    )
    fitted = _fit_columns(parsed, training, config)
    encoder = _encoder(parsed, fitted, config)
    values = [one.values for one in fitted]
    check_values(len(parsed.index), len(encoder.feature_names))
    # The loss takes weights as they come, so a mean of 1 keeps learning rates as they are.
    unit = 1.0 if parsed.weights is None else parsed.weights[split.train].mean()

    def rows_of(rows: np.ndarray, values: list[np.ndarray] = values) -> ArraySplit:
        # Intervals and inner folds take neighbouring rows for neighbours in time.
        if times is not None and config.split == "auto":
            rows = rows[np.argsort(times[rows], kind="stable")]
        x, y = encoder.features(values, rows), target.encode(column.values[rows])
        dependence = Dependence(times is not None, None if groups is None else groups[rows])
        weights = None if parsed.weights is None else parsed.weights[rows] / unit
        return ArraySplit(x, y, parsed.index[rows], dependence, weights=weights)

    train = rows_of(split.train)
    as_new = None
    if any(one.as_new is not None for one in fitted):
        as_new = rows_of(split.train, [f.values if f.as_new is None else f.as_new for f in fitted])
    held_out = {
        "validation": train if split.val is split.train else rows_of(split.val),
        "test": None if split.test is None else rows_of(split.test),
    }
    notes = [*parsed.notes, *target_notes(parsed, split.train), *column_notes(parsed, fitted)]
    digest = parsed.digest
    if parsed.weight_column:  # scores under other weights are not comparable
        digest = hashlib.sha256(f"{digest} weight {parsed.weight_column}".encode()).hexdigest()
    for side, table in apart.items():
        held_out[side], more = labelled_rows(table, encoder, target, config, unit)
        notes += [f"{side.capitalize()} file: {note[0].lower()}{note[1:]}" for note in more]
        digest = hashlib.sha256(f"{digest} {side} {table.digest}".encode()).hexdigest()
        if shared := _rows_in_common(held_out[side], as_new or train):
            notes.append(f"{shared:,} of the {side} rows are also training rows.")
    val, test = held_out["validation"], held_out["test"]
    assert val is not None
    return Dataset(
        train,
        val,
        test,
        target,
        encoder,
        digest,
        split.words,
        notes,
        outliers=parsed.outliers,
        train_as_new=as_new,
    )


def _fit_columns(parsed: ParsedTable, training: TrainingRows, config: DataConfig) -> list[Fitted]:
    limit = config.max_categories or category.default_limit(parsed.features, training.rows)
    limited = config.model_copy(update={"max_categories": limit})
    plain = [column for column in parsed.features if not column.learns_target]
    fits = in_threads(lambda column: column.fit(training, limited), plain, len(training.rows))
    fitted: list[Fitted] = list(filter(None, fits))
    idle: list[Fitted] = []
    for column in (column for column in parsed.features if column.learns_target):
        if fitted:
            features = _encoder(parsed, fitted, config).features
            training = replace(training, features=partial(features, [f.values for f in fitted]))
        if one := column.fit(training, limited):
            (idle if one.is_idle else fitted).append(one)
    if not (fitted or idle):
        raise _nothing_to_learn(parsed)
    places = {name: place for place, name in enumerate(parsed.names)}
    return sorted(fitted or idle, key=lambda one: places[one.input.column])


def _nothing_to_learn(parsed: ParsedTable) -> UserError:
    reasons = [f"{column.name} ({column.reason})" for column in parsed.left_out]
    reasons += [f"{column.name} (constant)" for column in parsed.features]
    advice = "Check data.separator; to forecast one column, use task=sequence."
    if reasons:
        advice = f"Left out: {listed(reasons)}. "
        advice += "Keep one with data.numbers, data.categories or data.text."
    return UserError(f"{parsed.source} has no column to learn from. {advice}")


def _encoder(parsed: ParsedTable, fitted: list[Fitted], config: DataConfig) -> TableEncoder:
    return TableEncoder(
        feature_names=[name for one in fitted for name in one.input.feature_names],
        inputs=[one.input for one in fitted],
        columns=parsed.names,
        target_column=parsed.target.target.name,
        weight_column=parsed.weight_column,
        target_form=parsed.target.form,
        group_column=by.column if (by := parsed.split_by) and by.groups is not None else None,
        in_time_order=bool(by and by.times is not None),
        has_header=parsed.has_header,
        missing=config.missing,
        blanks=config.blanks,
    )


def _rows_in_common(rows: ArraySplit | None, train: ArraySplit) -> int:
    def hashes(of: ArraySplit) -> list[int]:
        return [hash(x.tobytes() + y.tobytes()) for x, y in zip(of.x, of.y, strict=True)]

    return int(np.isin(hashes(rows), hashes(train)).sum()) if rows else 0
