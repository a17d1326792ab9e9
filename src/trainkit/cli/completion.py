"""Shell completion. Hydra writes the shell's script, and its queries are answered here."""

import io
import itertools
import os
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.config.composer import Composer
from trainkit.config.nested import flatten
from trainkit.config.overrides import Override
from trainkit.config.user_files import GROUPS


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
        with suppress(UserError):  # a half-typed line may name no config yet
            print(*_overrides(before, word))
    return 0


def _takes_an_override(before: list[str]) -> bool:
    """Where we offer nothing, the shell completes file names."""
    wants_its_file = len(before) == 2 and before[1] != "run"
    return not wants_its_file and before[-1] not in ("--output", "--target", "--config-dir", "-cd")


def _overrides(before: list[str], word: str) -> list[str]:
    """The groups' options and the config's keys that start with `word`, one part at a time."""
    composer = Composer([b for a, b in itertools.pairwise(before) if a in ("--config-dir", "-cd")])
    key, equals, _ = word.partition("=")
    if equals:
        options = composer.options(key) if composer.is_group(key) else []
        return [text for option in options if (text := f"{key}={option}").startswith(word)]
    # Only the choice of groups changes which keys there are.
    typed = (each.partition(",")[0].partition("=") for each in before)
    chosen = [Override(group, (option,)) for group, _, option in typed if group in GROUPS]
    keys = [*flatten(composer.compose(chosen)), *GROUPS, "hydra/launcher", "hydra/sweeper"]
    depth = word.count(".") + 1
    found = (key.split(".", depth) for key in keys if key.startswith(word))
    return sorted({".".join(key[:depth]) + ("." if key[depth:] else "=") for key in found})
