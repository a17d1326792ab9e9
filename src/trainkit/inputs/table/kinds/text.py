"""Columns of free text, which become a score of their words for the target or for each class."""

import itertools
import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from trainkit.common.text import counted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Column, Fitted, Input, LeftOut, RawColumn
from trainkit.inputs.table.labels import NO_LABEL, as_text
from trainkit.inputs.table.ngrams import MOST_CHARACTERS, UNSPACED, matrix_of, terms_of
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.term_weights import TermWeights, fit_terms
from trainkit.inputs.table.training_rows import MOST_CLASSES, Outcomes, TrainingRows

# Terms take many times the memory of their text, so these two bound it.
_BYTES_LEARNED, _BYTES_AT_ONCE = 2**24, 2**21
_OUTCOMES_LEARNED = 2**21  # rows × classes
_FEWEST_WORDS, _WORDS_OF_PROSE = 1.5, 6  # in the average cell
_MANY_LABELS = 256
_BYTES_OF_ITS_OWN = 40
_BEYOND_CHANCE = 3e-5  # four standard errors; a lesser gain does not pay for more features
_WORDS_SHOWN = 12
_WORD = r"(?:^|\s)\pP*{}[\pL\pM]"  # by its first letter
_PERSONAL = re.compile(
    r"(?i)^(first|last|full|sur|customer|client|user|patient|passenger|employee|contact)?[\W_]?name$"
    r"|address|street"
)


class TextInput(Input):
    """A score is the sum of the weights of a cell's terms, over the root of how many it has."""

    kind: Literal["text"] = "text"
    scores: list[str] = Field(min_length=1)
    """What each is a sign of."""
    telling: dict[str, list[str]]
    terms: str
    """Between tabs. As lists, they and their weights would take most of model.json's lines."""
    weights: list[str]
    """For each score, the terms' weights between spaces."""

    unfamiliar_words: ClassVar[str] = "without any word from training"

    @model_validator(mode="after")
    def _weighs_each_term(self) -> Self:
        vocabulary, weights = self._unpacked
        if weights.shape != (len(vocabulary), len(self.scores)) or not np.isfinite(weights).all():
            raise ValueError("the weights do not fit the terms")
        return self

    @cached_property
    def _unpacked(self) -> tuple[pl.Series, np.ndarray]:
        weights = np.array([score.split() for score in self.weights], np.float32)
        return pl.Series(self.terms.split("\t")), weights.T

    @property
    def value_names(self) -> list[str]:
        return [f"{self.column} (words for {score})" for score in self.scores]

    @property
    def first_steps(self) -> list[str]:
        return ['a feature named "(words for …)" is a score of free text, which takes trainkit']

    @property
    def telling_words(self) -> dict[str, list[str]]:
        return self.telling

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        return self.scored(_cells(table, name))

    def scored(self, cells: pl.Series) -> np.ndarray:
        vocabulary, weights = self._unpacked
        blocks = np.cumsum(_sizes(cells)) // _BYTES_AT_ONCE
        edges = [*np.unique(blocks, return_index=True)[1].tolist(), len(cells)]
        scores = np.zeros((len(cells), len(self.scores)), np.float32)
        for start, stop in itertools.pairwise(edges):
            x = matrix_of(terms_of(cells[start:stop]), vocabulary, stop - start)
            scores[start:stop] = x @ weights
        return scores

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        out[:] = values

    def blank(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(len(values), dtype=bool)  # to say nothing is a term like any other

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        return np.count_nonzero(values, axis=1) == 0

    @property
    def graph_obstacle(self) -> str:
        return "is free text"  # which ONNX's standard operators cannot cut into words


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    cells: pl.Series
    is_guessed: bool = False

    learns_target: ClassVar[bool] = True
    why_unused: ClassVar[str] = "text that adds nothing to the other columns; or data.text"

    @property
    def blank(self) -> np.ndarray:
        return np.zeros(len(self.cells), dtype=bool)

    def comparable(self) -> np.ndarray:
        return self.cells.rank("dense").to_numpy()

    def identities(self) -> np.ndarray:
        """Nobody writes a long text twice by chance. One that is common is a form of words."""
        numbers = self.comparable().astype(np.int64)
        counts = np.bincount(numbers)[numbers]
        is_long = self.cells.str.len_bytes().to_numpy() >= _BYTES_OF_ITS_OWN
        return numbers * (is_long & (counts > 1) & (counts <= max(5, len(numbers) // 50)))

    def fit(self, training: TrainingRows, config: DataConfig) -> Fitted | None:
        # Rows past the limits are scored as new ones are, which cannot flatter them.
        classes = np.clip(len(training.target.labels), 1, MOST_CLASSES)
        rows = training.by_priority()[: _OUTCOMES_LEARNED // classes]
        outcomes = training.outcomes(rows[np.cumsum(_sizes(self.cells)[rows]) <= _BYTES_LEARNED])
        cells = self.cells.gather(outcomes.rows)
        if cells.n_unique() < 2:
            return None
        names, y = outcomes.names, outcomes.values
        # Where other columns explain most of the target, the rest is drowned in a score for it all.
        if outcomes.unexplained is not None:
            names = names + [f"{name}, beyond other columns" for name in names]
            y = np.hstack([y, outcomes.unexplained])
        found = fit_terms(cells, y, outcomes.weights, outcomes.dependence)
        if not len(found.terms):
            return None
        # One scale for all classes, so that a score that is mere noise stays small.
        count = len(outcomes.names)
        scale = found.scores.std(0).reshape(-1, count).max(1).repeat(count).clip(min=1e-9)
        fitted = TextInput(
            column=self.name,
            scores=names,
            telling=_telling(found, outcomes),
            terms="\t".join(found.terms),
            weights=[" ".join(map("{:.4g}".format, w)) for w in (found.weights / scale).T.tolist()],
        )
        as_new = fitted.scored(self.cells)
        values = as_new.copy()
        values[outcomes.rows] = found.scores / scale
        notes = [("Free text (or data.drop)", f"{self.name} ({counted(len(found.terms), 'term')})")]
        if len(cells) < len(training.rows):
            notes.append(("Words learned from a sample", f"{self.name} ({len(cells):,} rows)"))
        last = slice(-count, None)  # the scores for what the other columns leave
        is_idle = self.is_guessed and not _predicts(found.scores[:, last], y[:, last], outcomes)
        return Fitted(fitted, values, notes, as_new, is_idle)


def _predicts(scores: np.ndarray, y: np.ndarray, outcomes: Outcomes) -> bool:
    """Whether the scores go with `y` beyond chance."""
    agreement = ((scores - scores.mean(0)) * y).sum(1) * outcomes.weights
    return bool(agreement.mean() > outcomes.dependence.margin(agreement, _BEYOND_CHANCE))


def _telling(found: TermWeights, outcomes: Outcomes) -> dict[str, list[str]]:
    """The words and pairs that add most to each score's spread."""
    is_words = found.terms.str.contains(r"^[\w' ]*\w$|^[\p{So}]$").to_numpy() & (found.counts > 1)
    terms = found.terms.filter(is_words)
    effects = (found.weights * np.sqrt(found.counts)[:, None])[is_words, : len(outcomes.names)].T
    sides = dict(zip(outcomes.names, effects, strict=True))
    if outcomes.opposite:
        sides[outcomes.opposite] = -effects[0]
    return {
        name: [terms[int(term)] for term in np.argsort(-effect)[:_WORDS_SHOWN] if effect[term] > 0]
        for name, effect in sides.items()
    }


def _cells(table: Table, name: str) -> pl.Series:
    cells = as_text(table, name).fill_null("").str.strip_chars().str.slice(0, MOST_CHARACTERS)
    return cells.set(cells.is_in(NO_LABEL), "")


def _sizes(cells: pl.Series) -> np.ndarray:
    """In bytes, with some for the row itself."""
    return cells.str.len_bytes().to_numpy().astype(np.int64) + 16


def guess(raw: RawColumn) -> TextColumn | LeftOut | None:
    # The sample spares most columns the full count.
    if 2 * len(raw.sample) <= raw.sample.total() and len(raw.sample) <= _MANY_LABELS:
        return None
    filled = as_text(raw.table, raw.name).drop_nulls()
    distinct = filled.n_unique()
    words = _words(raw) if raw.config.guess_text and raw.config.source == "table" else 0
    if (distinct > 20 and 2 * distinct > len(filled)) or distinct == len(raw.cells) > 4:
        if words < _FEWEST_WORDS:
            return LeftOut(raw.name, "text that seldom repeats", "data.categories or data.text")
    elif words < _WORDS_OF_PROSE or distinct <= _MANY_LABELS:
        return None
    return TextColumn(raw.name, _cells(raw.table, raw.name), is_guessed=True)


def _words(raw: RawColumn) -> float:
    """How many words the usual cell has, or 0 if it is a person's name or an address."""
    sample = pl.Series(list(raw.sample)).str.slice(0, 500)
    spaced, capitalised, unspaced = (
        sample.str.count_matches(pattern).to_numpy().mean()
        for pattern in (_WORD.format(r"\pL"), _WORD.format(r"\p{Lu}"), f"[{UNSPACED}]")
    )
    is_personal = _PERSONAL.search(raw.name) and capitalised > 0.75 * spaced
    return 0 if is_personal else float(spaced + unspaced / 4)


def parse(raw: RawColumn) -> TextColumn:
    return TextColumn(raw.name, _cells(raw.table, raw.name))
