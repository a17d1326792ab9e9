"""The `trainkit` command: exit statuses and errors. Each command imports only what it needs."""

import gc
import os
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from trainkit.common.errors import OUT_OF_MEMORY, UserError, is_out_of_memory
from trainkit.common.process import Stopped, own_this_process
from trainkit.common.terminal import remark


def main(arguments: Sequence[str]) -> int:
    from trainkit.cli.commands import dispatch

    return _exit_status(lambda: dispatch(list(arguments), shlex.join(["trainkit", *arguments])))


def console() -> NoReturn:
    _run_and_exit(lambda: main(sys.argv[1:]))


def run_script() -> NoReturn:
    """What run.py does."""
    program = f"python {shlex.quote(sys.argv[0])}"
    command = f"{program} {shlex.join(sys.argv[1:])}".strip()

    def act() -> int:
        from trainkit.cli.run import run

        return run(sys.argv[1:], command, program)

    _run_and_exit(lambda: _exit_status(act))


def _run_and_exit(act: Callable[[], int]) -> NoReturn:
    own_this_process()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = act()
    gc.freeze()  # skips a slow garbage collection of torch at exit
    sys.exit(status)


def _exit_status(act: Callable[[], int]) -> int:
    try:
        return act()
    except Stopped as stop:
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if is_out_of_memory(error):
            remark(OUT_OF_MEMORY)
            return 1
        if isinstance(error, UserError):
            remark(str(error))
            return 2
        if isinstance(error, OSError):
            remark(f"Cannot go on: {error}")
            return 1
        raise
