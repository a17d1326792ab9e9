"""`python run.py` and `trainkit run`: Hydra's command line."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

import trainkit
from trainkit.cli.completion import complete
from trainkit.cli.parser import Parser
from trainkit.common.errors import UserError
from trainkit.config.composer import Composer
from trainkit.config.overrides import Override
from trainkit.config.template import adopted
from trainkit.config.trial import Origin
from trainkit.config.validation import check_keys
from trainkit.launch.expand import make_plan

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def _parser(program: str) -> argparse.ArgumentParser:
    parser = Parser(prog=program, add_help=False, allow_abbrev=False)
    add = parser.add_argument
    add("overrides", nargs="*", help="key=value settings")
    add("--help", "-h", action="store_true", help="This help")
    add("--hydra-help", action="store_true", help="Hydra's help")
    add("--version", action="store_true", help="trainkit's version")
    add("--multirun", "-m", action="store_true", help="Sweep over the values that are listed")
    add("--run", "-r", action="store_true", help="A single run, which is the default")
    add("--cfg", "-c", choices=["job", "hydra", "all"], help="Show the config instead of training")
    add("--resolve", action="store_true", help="With --cfg, resolve interpolations")
    add("--package", "-p", help="With --cfg, show only this part")
    add("--info", "-i", nargs="?", const="all", choices=_INFO, help="Show how Hydra composes it")
    add("--config-dir", "-cd", "--config-path", "-cp", action="append", default=[],
        help="A folder of your own config files and modules")  # fmt: skip
    add("--config-name", "-cn", default="config", help="The config to start from")
    add(
        "--shell-completion", "-sc", action="store_true", help="With install=bash, print completion"
    )
    return parser


def run(
    arguments: Sequence[str], command: str, program: str, given: Sequence[Override] = ()
) -> int:
    """`given` are a shorthand command's own arguments, which come before those typed after it."""
    parser = _parser(program)
    args, unknown = parser.parse_known_intermixed_args(arguments)
    if unknown:
        raise UserError(
            f'There is no flag "{unknown[0]}". Write a setting as key=value, such as '
            f"optim.lr=0.01, or see {program} --help"
        )
    if args.version:
        print(trainkit.__version__)
        return 0
    if args.shell_completion:
        return complete(args.overrides)
    folders = [str(Path(folder).expanduser().resolve()) for folder in args.config_dir]
    composer = Composer(folders, args.config_name)
    typed = composer.parse(args.overrides, args.multirun)
    _refuse_contradictions(given, typed)
    overrides = [*given, *typed]
    fixed = [override for override in overrides if not override.swept]
    if args.help or args.hydra_help:
        args.overrides = composer.for_hydra(fixed)
        show = composer.hydra.app_help if args.help else composer.hydra.hydra_help
        show(composer.config_name, parser, args)
        return 0

    if args.cfg or args.info:
        return _describe(composer, fixed, args)
    origin = Origin(command=command, working_folder=str(Path.cwd()), config_folders=folders)
    plan = make_plan(composer, overrides, args.multirun, origin)

    from trainkit.launch.execute import start  # only once the config is known to be right

    outcome = start(plan)
    return outcome.exit_status if outcome else 0


def _refuse_contradictions(given: Sequence[Override], typed: Sequence[Override]) -> None:
    """As in `--target a data.target=b`. A sweep may vary the key, since --target is required."""
    values = {override.key: override.values for override in given if override.key != "task"}
    for each in typed:
        if each.values and not each.swept and values.get(each.key, each.values) != each.values:
            raise UserError(
                f'{each.key} is given twice, as "{values[each.key][0]}" and "{each.values[0]}". '
                "Keep one."
            )


def _describe(composer: Composer, overrides: list[Override], args: argparse.Namespace) -> int:
    check_keys(adopted(composer.compose(overrides)))
    hydra, name, texts = composer.hydra, composer.config_name, composer.for_hydra(overrides)
    try:
        if args.cfg:
            hydra.show_cfg(name, texts, args.cfg, args.package, args.resolve)
        else:
            hydra.show_info(args.info, name, texts)
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(str(error)) from error
    return 0
