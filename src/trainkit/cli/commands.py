"""The subcommands' arguments. None has logic of its own."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trainkit
from trainkit.cli.parser import Parser
from trainkit.common import terminal
from trainkit.common.errors import UserError, did_you_mean

_SHORTHANDS = {
    "fit": "Fit a line to a file of x and y",
    "table": "Train on a CSV, TSV, Parquet or xlsx file",
    "images": "Train on a folder that holds a folder of images for each class",
    "sequence": "Train a forecaster on a series",
}
_READING = ("encoding", "separator", "decimal", "header", "sheet", "date_format")
_OUTPUT = "the CSV to write; by default, standard output"
_INTERVAL = "add lower and upper, which hold the true value in this share of rows, such as 0.8"
_OVERWRITE = "replace the file even if trainkit did not write it"


def dispatch(arguments: list[str], command: str) -> int:
    first = arguments[0] if arguments else ""
    if first == "run":
        from trainkit.cli.run import run

        return run(arguments[1:], command, "trainkit run")
    parser, names = _parser()
    if first in ("-sc", "--shell-completion"):
        from trainkit.cli.completion import complete

        return complete(arguments[1:], names, ["run", *_SHORTHANDS])
    if "=" in first or first in ("-m", "--multirun"):
        raise UserError(f"Overrides follow a command: trainkit run {shlex.join(arguments)}")
    if first and first not in names and not first.startswith("-"):
        raise UserError(f'There is no command "{first}". {did_you_mean(first, names)}')
    if first in _SHORTHANDS:
        args, rest = parser.parse_known_args(arguments)
        return _shorthand(args, rest, command)
    args = parser.parse_args(arguments or ["--help"])
    return int(args.act(args) or 0)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _true_or_false(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError("it is true or false")
    return text.lower() == "true"


def _parser() -> tuple[argparse.ArgumentParser, list[str]]:
    parser = Parser(
        prog="trainkit", description="Train small networks on your own tables, images and series."
    )
    parser.add_argument("--version", action="version", version=trainkit.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, about: str, act: Callable[[Any], Any] | None = None, **kw: Any) -> Any:
        sub = commands.add_parser(
            name, help=about, description=f"{about}.", allow_abbrev=False, **kw
        )
        sub.set_defaults(act=act)
        return sub.add_argument

    def model_command(name: str, about: str, act: Callable[[Any], Any]) -> Any:
        add = command(name, about, act)
        add("run", type=_path, metavar="RUN", help="a run's or a sweep's folder, or a model.json")
        add("--trust-code", action="store_true", help="run the code that the export names")
        return add

    def reading_options(add: Any) -> None:
        for name in _READING:
            kind = _true_or_false if name == "header" else str
            add(f"--{name.replace('_', '-')}", type=kind, help=f"as data.{name} in training")

    command("run", "Train a run or, with -m, a sweep: the same as python run.py")
    for name, about in _SHORTHANDS.items():
        add = command(name, about, epilog="Overrides such as optim.lr=0.003, and -m, may follow.")
        add("path", metavar="FOLDER" if name == "images" else "FILE")
        if name != "images":
            add("--target", required=name != "fit", help="the column to predict")
        if name == "sequence":
            add("--window", type=int, help="steps of history in each input")
        add("--output", metavar="DIR", help="the run's folder")

    add = command("samples", "Write small sample files to try the commands on", _samples)
    add("folder", type=_path, metavar="DIR")

    add = model_command("predict", "Predict for new rows, images or steps", _predict)
    add("input", type=_path, metavar="INPUT")
    add("--output", type=_path, metavar="FILE", help=_OUTPUT)
    add("--overwrite", action="store_true", help=_OVERWRITE)
    add("--rolling", action="store_true", help="forecast each row of a series from those before it")
    add("--interval", type=float, metavar="SHARE", help=_INTERVAL)
    reading_options(add)

    add = model_command("evaluate", "Score a model on new labelled data", _evaluate)
    add("input", type=_path, metavar="INPUT")
    add("--json", action="store_true", help="print JSON, for scripts")
    reading_options(add)

    add = model_command("explain", "Show what a model learned", _explain)
    add("--unit", type=int, help="the hidden unit to work through")
    add("--row", type=int, help="the validation row to work through")

    add = model_command("export", "Write the network for use without PyTorch", _export)
    add("--onnx", type=_path, metavar="FILE", required=True)
    add("--end-to-end", action="store_true", help="take a table's own columns, and give answers")
    add("--overwrite", action="store_true", help=_OVERWRITE)

    add = command("compare", "Rank runs and sweeps, with the settings that differ", _compare)
    add("folders", type=_path, metavar="DIR", nargs="+")
    add("--json", action="store_true", help="print JSON, for scripts")

    add = command("report", "Write one self-contained HTML page for a run or a sweep", _report)
    add("folder", type=_path, metavar="DIR")
    add("--output", type=_path, metavar="FILE", help="by default, report.html in DIR")

    add = command("resume", "Finish an interrupted run or sweep", _resume)
    add("folder", type=_path, metavar="DIR")
    add("--here", action="store_true", help="train in this process, whatever the sweep's launcher")

    add = command("reproduce", "Run a record again and compare the figures", _reproduce)
    add("folder", type=_path, metavar="DIR")
    return parser, list(commands.choices)


def _shorthand(args: argparse.Namespace, rest: list[str], command: str) -> int:
    from trainkit.cli.run import run
    from trainkit.config.overrides import literal

    keys = {"command": "task", "output": "out"}
    keys |= {name: f"data.{name}" for name in ("path", "target", "window")}
    values = {key: getattr(args, name, None) for name, key in keys.items()}
    given = [literal(key, value) for key, value in values.items() if value is not None]
    return run(rest, command, f"trainkit {args.command}", given)


def _samples(args: argparse.Namespace) -> None:
    from trainkit.inputs.samples import write_samples

    for path in write_samples(args.folder):
        terminal.say(str(path))


def _predict(args: argparse.Namespace) -> None:
    from trainkit.inference.commands import predict

    options = {name: getattr(args, name) for name in ("interval", *_READING)}
    predict(
        args.run, args.input, args.output, args.rolling, args.trust_code, args.overwrite, **options
    )


def _evaluate(args: argparse.Namespace) -> None:
    from trainkit.inputs.table.settings import settings_as_flags
    from trainkit.report.terminal.evaluation import show_evaluation

    model = trainkit.load(args.run, args.trust_code)
    with settings_as_flags():
        found = model.evaluate(args.input, **{name: getattr(args, name) for name in _READING})
    if args.json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
    else:
        show_evaluation(found)


def _explain(args: argparse.Namespace) -> None:
    from trainkit.inference.commands import explain

    explain(args.run, args.unit, args.row, args.trust_code)


def _export(args: argparse.Namespace) -> None:
    model = trainkit.load(args.run, args.trust_code)
    remarks = model.export(args.onnx, args.end_to_end, args.overwrite)
    terminal.say(f"Wrote {args.onnx}")
    for remark in remarks:
        terminal.paragraph(remark)


def _compare(args: argparse.Namespace) -> None:
    from trainkit.evaluation.ranking.comparison import compare
    from trainkit.report.terminal.ranking import show_ranking
    from trainkit.runs.summaries import find_runs, sound_summaries

    summaries, skipped = sound_summaries(find_runs(args.folders))
    comparison = compare(summaries)
    if args.json:
        comparison.warnings += skipped
        print(comparison.model_dump_json(indent=2, ensure_ascii=True))
    else:
        show_ranking(comparison)


def _report(args: argparse.Namespace) -> None:
    from trainkit.report.html.page import write_report

    terminal.say(str(write_report(args.folder, args.output)))


def _resume(args: argparse.Namespace) -> int:
    from trainkit.launch.resume import resume

    return resume(args.folder, args.here).exit_status


def _reproduce(args: argparse.Namespace) -> int:
    from trainkit.launch.reproduce import reproduce

    return 0 if reproduce(args.folder) else 1
