"""Free text as terms (words, stems, pairs and negated words), and those as a sparse matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

MOST_CHARACTERS = 20_000  # of a cell
BLANK = "(blank)"  # the one term of an empty cell

# Scripts without spaces between words. Each of their characters counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[\w--[{UNSPACED}]]"
_WORD = rf"[{UNSPACED}]\p{{M}}*|{_LETTER}{{1,40}}(?:'{_LETTER}{{1,40}})?|[^\w\s]"
_STEM = rf"^(\p{{Hangul}}{{2}}|{_LETTER}{{4}})"
_NEGATION = (
    r"n't$|^(?:not|no|never|cannot|dont|nicht|kein\w*|nie|pas|jamais|nunca|não|non|niet|geen|inte|"
    r"ikke|tidak|không|не|нет|δεν|لا|לא|नहीं|不|没|沒|안)$"
)
_WORDS_NEGATED = 4


def terms_of(cells: pl.Series) -> pl.DataFrame:
    """A `row` and a `term` for each different term of each cell."""
    tidy = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all("’", "'")
    words = tidy.str.slice(0, MOST_CHARACTERS).str.extract_all(_WORD).to_frame("word")
    words = words.with_row_index("row").explode("word", empty_as_null=True, keep_nulls=True)
    row, word = pl.col("row"), pl.col("word")
    second, third = (pl.when(row.shift(-n) == row).then(word.shift(-n)) for n in (1, 2))
    is_unspaced = word.str.contains(f"^[{UNSPACED}]")
    # A negation turns the next few words, up to a punctuation mark or the end of the cell.
    is_negation, place = word.str.contains(_NEGATION), pl.int_range(pl.len())
    starts_anew = (is_negation | word.str.contains(r"^\W")).shift() | (row != row.shift())
    start = pl.when(starts_anew).then(place).forward_fill()
    is_turned = pl.when(starts_anew).then(is_negation.shift() & (row == row.shift())).forward_fill()
    kinds = (
        word.fill_null(BLANK),
        word.str.extract(_STEM) + "*",
        pl.when(is_unspaced).then(word + second).otherwise(word + " " + second),
        pl.when(is_unspaced).then(word + second + third).otherwise(word + " … " + third),
        pl.when(is_turned & (place - start < _WORDS_NEGATED)).then("¬" + word),
    )
    return pl.concat(words.select(row, term=kind).drop_nulls().unique() for kind in kinds)


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix as its entries, in the order of their rows."""

    columns: np.ndarray
    values: np.ndarray
    starts: np.ndarray  # of each row's entries

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, height: int) -> Self:
        # Sorted by column too, so that a row's sum never depends on what other rows there are.
        order = np.argsort(rows.astype(np.int64) << 32 | columns)
        starts = np.searchsorted(rows[order], np.arange(height))
        return cls(columns[order].astype(np.int32), values[order], starts.astype(np.int32))

    def transposed(self, width: int) -> Self:
        sizes = np.diff(self.starts, append=len(self.columns))
        return self.of(self.columns, np.arange(len(sizes)).repeat(sizes), self.values, width)

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        import torch

        columns, starts, values = map(torch.from_numpy, (self.columns, self.starts, self.values))
        table = torch.from_numpy(np.ascontiguousarray(dense, np.float32))
        return torch.nn.functional.embedding_bag(
            columns, table, starts, mode="sum", per_sample_weights=values
        ).numpy()


def matrix_of(terms: pl.DataFrame, vocabulary: pl.Series, rows: int) -> Sparse:
    """[rows, vocabulary]: where a cell has the term, 1 / sqrt(how many terms the cell has)."""
    sizes = np.bincount(terms["row"].to_numpy()).astype(np.float32)
    known = terms.join(vocabulary.to_frame("term").with_row_index("column"), on="term")
    row, column = known["row"].to_numpy(), known["column"].to_numpy()
    return Sparse.of(row, column, 1 / np.sqrt(sizes[row]), rows)
