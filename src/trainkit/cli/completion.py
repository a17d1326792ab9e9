"""Hydra's shell completion, taught about subcommands and flags."""

import io
import itertools
import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path

from trainkit.config.composer import GROUPS, Composer
from trainkit.errors import UserError


def complete(request: list[str], commands: Sequence[str] = (), training: Sequence[str] = ()) -> int:
    """Answer `install=bash` or `query=bash`. Of the `commands`, only `training` take overrides."""
    if not any(word.startswith("query=") for word in request):
        with redirect_stdout(io.StringIO()) as script:
            try:
                Composer().hydra.shell_completion("config", request)
            except ValueError as error:
                raise UserError(str(error)) from error
        # The script completes `python FILE` only for a file that holds this mark.
        print(script.getvalue().replace("@hydra.main", "trainkit.cli"))
        return 0
    line = os.environ.get("COMP_LINE", "")
    *before, word = line[: int(os.environ.get("COMP_POINT", len(line)))].split(" ")
    before = list(filter(None, before))
    has_command = bool(commands) and not Path(before[0] if before else "").name.startswith("python")
    if has_command and len(before) < 2:
        print(*(name for name in commands if name.startswith(word)))
    elif not has_command or (before[1] in training and _takes_an_override(before)):
        with suppress(Exception):  # a half-typed line is no reason to spoil the prompt
            _offer_overrides(request, before, word)
    return 0


def _takes_an_override(before: list[str]) -> bool:
    """Elsewhere nothing is offered, and so the shell offers files."""
    wants_its_file = len(before) == 2 and before[1] != "run"
    return not wants_its_file and before[-1] not in ("--output", "--target", "--config-dir", "-cd")


def _offer_overrides(request: list[str], before: list[str], word: str) -> None:
    folders = [b for a, b in itertools.pairwise(before) if a in ("--config-dir", "-cd")]
    # Only the choice of groups changes which keys there are.
    chosen = [each.partition(",")[0] for each in before if "=" in each]
    chosen = [each for each in chosen if each.partition("=")[0] in GROUPS]
    os.environ["COMP_LINE"] = " ".join(["trainkit", *chosen, word])
    from unittest.mock import patch

    def read(words: list[str]) -> Namespace:  # Hydra's own parser cannot be built on Python 3.14
        return Namespace(overrides=words, multirun=False)

    with patch("hydra._internal.utils.get_args", read):
        Composer(folders).hydra.shell_completion("config", request)
