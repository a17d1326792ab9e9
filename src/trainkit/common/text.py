"""Wording values for messages, and keeping users' text harmless in terminals and spreadsheets."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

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
    if abs(value) >= 1e7:
        return f"{value:.3e}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if 0.1 <= abs(value) < 10 or value == 0:
        return f"{value:.4f}"
    return f"{value:.4g}"


def quoted(text: str) -> str:
    return f'"{shortened(text)}"'


def shortened(text: str) -> str:
    return printable(text if len(text) <= 60 else f"{text[:59]}…").replace("\n", "\\n")


def elided(name: str, longest: int) -> str:
    """The middle gives way, since the end may be a value or a category."""
    half = longest // 2
    return f"{name[: longest - half - 1]}…{name[-half:]}" if len(name) > longest else name


def abbreviated(names: Iterable[str], longest: int) -> list[str]:
    """The names cut to a length, in such a way that those that differ still do."""
    names = list(names)
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[elided(name, longest)].append(name)
    brief: dict[str, str] = {}
    for cut, group in alike.items():
        # Show where they part, from the start of that word if it is near.
        letters = enumerate(zip(*group, strict=False))
        parting = next((n for n, each in letters if len(set(each)) > 1), min(map(len, group)))
        start = len(re.sub(rf"[^\W_]{{1,{longest // 3}}}\Z", "", group[0][:parting]))
        for name in group:
            rest = name[start:]
            if len(rest) >= longest:
                rest = f"{rest[: longest - 2]}…"
            text = f"…{rest}" if len(group) > 1 and len(name) > longest else cut
            if text in brief:
                number = f" #{len(brief) + 1}"
                text = text[: longest - len(number)] + number
            brief[text] = name
    by_name = {name: text for text, name in brief.items()}
    return [by_name[name] for name in names]


def listed(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shortened, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_counts(counts: Mapping[str, int]) -> str:
    named = zip(abbreviated(counts, 45), counts.values(), strict=True)
    return listed((f"{name} ({count:,})" for name, count in named), 12)


def count_note(heading: str, counts: Mapping[str, int]) -> list[str]:
    """A line with each name's count of something, unless all are 0."""
    counts = {name: count for name, count in counts.items() if count}
    return [f"{heading}: {with_counts(counts)}."] if counts else []


def in_number_order(name: str) -> str:
    """A key for sorting, by which part 10 comes after part 9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def capitalised(words: str) -> str:
    """Unlike `str.capitalize`, this leaves "RMSE" as it is."""
    return words[:1].upper() + words[1:]
