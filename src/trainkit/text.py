"""Keeping users' text as text in terminals and spreadsheets."""

import re

# C0 and C1 controls other than the line feed, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Written for both Python's and Polars' regular expressions.
FORMULA = r"^(?:[\t\r]|\s*[=+\-@]\s*\S)"
SIGNED_NUMBER = r"^\s*[+-](?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*$"


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if re.match(FORMULA, text) and not re.match(SIGNED_NUMBER, text):
        return f"'{text}"
    return text


def figure(value: float | None) -> str:
    """A measurement to about four digits, without an exponent at everyday sizes."""
    if value is None:
        return "n/a"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    if 0.1 <= abs(value) < 10 or value == 0:
        return f"{value:.4f}"
    return f"{value:.4g}"
