"""An explanation, as `trainkit explain` prints it."""

import numpy as np

from trainkit.common.terminal import heading, paragraph, say, table
from trainkit.common.text import elided, figure, listed, quoted, shortened
from trainkit.inference.arithmetic import Arithmetic
from trainkit.inference.explanation import Explanation
from trainkit.inference.importance import REPEATS, Importance

_MOST_LINES = 30
_LONGEST_NAME = 36
_BAR = 16


def show_explanation(explanation: Explanation) -> None:
    say(f"One row: {explanation.row}")
    paragraph(explanation.outcome)
    if explanation.arithmetic:
        _show_arithmetic(explanation.arithmetic)
    else:
        paragraph("A unit's arithmetic is shown only for trainkit's own small networks.")
    _show_importance(explanation.importance, explanation.side)
    for column, signs in explanation.words.items():
        heading(f"Words that matter most in {quoted(column)}")
        paragraph("By weight, and by how many training rows have them.")
        for outcome, words in list(signs.items())[:_MOST_LINES]:
            paragraph(f"For {shortened(outcome)}: {listed(words, len(words)) or 'none'}")


def _show_arithmetic(arithmetic: Arithmetic) -> None:
    heading(arithmetic.subject)
    if arithmetic.remark:
        paragraph(arithmetic.remark)
    products = arithmetic.inputs * arithmetic.weights
    by_size = np.argsort(-np.abs(products), kind="stable")
    rows = [["input", "as fed", "× weight", "= product"]]
    for term in sorted(by_size[:_MOST_LINES]):
        numbers = (arithmetic.inputs[term], arithmetic.weights[term], products[term])
        name = elided(arithmetic.names[term], _LONGEST_NAME)
        rows.append([name, *(f"{number:z.4f}" for number in numbers)])
    totals = [("bias", arithmetic.bias), ("sum", arithmetic.total), *arithmetic.steps]
    if len(rest := by_size[_MOST_LINES:]):
        totals.insert(0, (f"{len(rest):,} smaller terms", products[rest].sum()))
    table([*rows, *([name, "", "", f"{value:z.4f}"] for name, value in totals)], "<>")


def _show_importance(importance: Importance, side: str) -> None:
    heading(f"Permutation importance on {importance.rows:,} {side} rows")
    paragraph(
        f"How much the {importance.measure}, {figure(importance.error)}, rises when one input is "
        f"shuffled among the rows ({REPEATS} times)."
    )
    largest = importance.rises[0][1]
    rows = [["input", "rise", "spread", ""]]
    for name, rise, spread in importance.rises[:_MOST_LINES]:
        bar = "#" * round(_BAR * rise / largest) if rise > 0 else ""
        rows.append(
            [elided(name, _LONGEST_NAME), _like(rise, largest), _like(spread, largest), bar]
        )
    table(rows, "<>><")
    if len(importance.rises) > _MOST_LINES:
        paragraph(f"{len(importance.rises) - _MOST_LINES:,} more inputs matter less.")
    if importance.unshuffled:
        paragraph(f"{importance.unshuffled:,} with the smallest gradients were not shuffled.")


def _like(value: float, largest: float) -> str:
    """With the decimals that give the column's largest number four digits."""
    decimals = 3 - int(np.floor(np.log10(largest))) if 0 < largest < np.inf else 4
    return f"{value:z,.{max(decimals, 0)}f}" if decimals < 10 else figure(value)
