"""Filling a template, and writing the page without replacing a user's file."""

import base64
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable
from importlib import resources, util
from pathlib import Path
from typing import Any

import jinja2
import orjson

from trainkit.common.errors import UserError
from trainkit.common.files import write_atomically
from trainkit.common.text import figure, printable
from trainkit.report.html.run import run_page
from trainkit.report.html.sweep import sweep_page
from trainkit.runs.folders import REPORT_FILE, SWEEP_FILE, is_record_file, is_report
from trainkit.runs.summaries import find_runs, sound_summaries

_SCRIPTS = ("axes.js", "charts.js", "tables.js", "updates.js", "commands.js", "print.js")


def write_report(folder: Path, output: Path | None = None) -> Path:
    summaries, skipped = sound_summaries(find_runs([folder]), whole=True)
    runs = [summary.folder for summary in summaries]
    output = output or folder / REPORT_FILE
    _refuse_to_replace(output)
    try:
        if runs[0] == folder or (
            len(runs) + len(skipped) == 1 and not (folder / SWEEP_FILE).is_file()
        ):
            html = _render("run.html", run_page(runs[0]))
        else:
            html = _render("sweep.html", _with_skipped(sweep_page(folder, summaries), skipped))
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, jinja2.UndefinedError) as error:
        # The schemas leave a record's evidence, trace and weights free in form.
        raise UserError(
            f"A record in {folder} is damaged, or not from this version of trainkit ({error!r})."
        ) from error
    output.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(output, html.encode())
    return output


def _with_skipped(page: dict[str, Any], skipped: list[str]) -> dict[str, Any]:
    damaged = len(skipped)
    page["statuses"] += Counter({"damaged": damaged, "not started": -damaged})
    page["rankings"][0]["comparison"].warnings += skipped
    return page


def _refuse_to_replace(output: Path) -> None:
    """Only an earlier report may be replaced."""
    if is_record_file(output):
        raise UserError(f"{output} has the name of a record's file. Choose another with --output.")
    if not output.exists():
        return
    if not output.is_file():
        raise UserError(f"{output} is not a file. Name one, such as --output {REPORT_FILE}")
    if output.stat().st_size and not is_report(output):
        raise UserError(f"{output} exists, and is not a report. Choose another with --output.")


def _render(template: str, context: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "packed": _packed}
    environment.filters["each"] = lambda items, macro: map(macro, items)
    environment.policies.update({"json.dumps_function": _json, "json.dumps_kwargs": {}})
    scripts = [_plotly(), *map(_asset, _SCRIPTS)]
    return environment.get_template(template).render(
        context, style=_asset("report.css"), scripts=scripts, hashes=map(_hash, scripts)
    )


def _json(value: Any) -> str:
    # orjson hands `default` the arrays that are not contiguous.
    return orjson.dumps(value, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY).decode()


def _packed(fragments: Iterable[str]) -> str:
    """HTML for tables.js to unpack on demand. Rows are much alike, so they shrink to little."""
    return base64.b64encode(zlib.compress("\0".join(fragments).encode(), 4)).decode()


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _plotly() -> str:
    """plotly.js, found without importing the slow Python package."""
    spec = util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise UserError("The report needs plotly. In a clone of trainkit, run: pip install .")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


def _hash(script: str) -> str:
    """A script's hash, for the page's content security policy."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
