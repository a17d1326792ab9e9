"""How the training file wrote its target, so that another file's is read alike."""

import numpy as np
from pydantic import Field

from trainkit.common.fields import Stored
from trainkit.common.text import listed
from trainkit.inputs.outliers import codes_outside, without_codes
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.labels import read_known
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.table import Table
from trainkit.targets.target import Target


class TargetForm(Stored):
    match_case: bool = False
    decimal: str | None = None
    unit: str | None = None
    missing: list[float] = Field(default_factory=list)
    """The codes that stood for a blank."""
    span: tuple[float, float] | None = None
    """The range of the other numbers, if new codes are to be looked for outside it."""
    codes: list[float] | None = None
    """The number of each class, if the classes were numbers."""

    def read(self, table: Table, name: str, target: Target, config: DataConfig) -> np.ndarray:
        """Class numbers or quantities, NaN where blank."""
        if not target.labels:
            return self._numbers(table, name, config)
        if self.codes:
            found = places_among(self._numbers(table, name, config), np.array(self.codes))
        else:
            found = read_known(table, name, target.labels, self.match_case)
        if (unknown := found >= len(target.labels)).any():
            problem = (
                f"is not among the training file's classes ({listed(target.labels)}). Add it "
                "there, or remove its rows."
            )
            raise table.error(int(unknown.argmax()), name, problem)
        return np.where(found < 0, np.nan, found)

    def _numbers(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        found = parse_numbers(
            table,
            name,
            config.decimal,
            usual_decimal=self.decimal,
            booleans=self.codes == [0, 1],
            blanks=config.blanks,
            unit=self.unit,
        ).values
        new = codes_outside(found, *self.span) if self.span else []
        return without_codes(found, self.missing + new)


def places_among(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each value's place among the sorted codes: -1 if blank, and `len(codes)` if absent."""
    places = np.searchsorted(codes, values)
    places[np.append(codes, np.nan)[places] != values] = len(codes)
    places[np.isnan(values)] = -1
    return places
