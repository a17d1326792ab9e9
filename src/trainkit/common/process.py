"""The process itself: starting quickly, and stopping on a signal."""

import ctypes
import gc
import importlib
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# torchmetrics imports these if they are installed, for audio, text and plots.
_EXTRAS = ("scipy", "matplotlib", "transformers")
SPIN_COUNT = "GOMP_SPINCOUNT"  # read when torch is imported
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_received: list[int] = []


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which Lightning would turn into exit status 1."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def stoppable(passed_on: Sequence[int] = ()) -> Iterator[None]:
    """Raise `Stopped` on a signal. Every write is atomic, so any moment is a safe one.

    The signals in `passed_on` stop it too, and then go to the handlers that they had before.
    """

    def stop(number: int, frame: Any) -> None:
        _received.append(number)
        if len(_received) == 1:  # a second signal must not cut short the records of the first
            raise Stopped(number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, *passed_on) if on_main_thread else ()
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    except Exception:
        raise_if_stopped()
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        pending = set(_received) & set(passed_on)
        _received.clear()
        for number in pending:
            signal.raise_signal(number)


def raise_if_stopped() -> None:
    """Re-raise a `Stopped` that a finaliser swallowed or a library wrapped in its own error."""
    if _received:
        raise Stopped(_received[0])


_owned = _hid_extras = False


def own_this_process() -> None:
    """For commands and workers: tune the whole process, which the Python API must not do."""
    global _owned
    _owned = True
    gc.set_threshold(50_000)
    # By default torch's threads spin for milliseconds while they wait for each other. On a busy
    # machine that keeps the awaited one off the cores, and training takes 20 times as long.
    os.environ.setdefault(SPIN_COUNT, "3000")
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory. By default every step's large tensors are mapped and faulted in anew.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


def import_lightning(hide_extras: bool) -> None:
    """Import Lightning without the garbage collections and the extras that double its time.

    torchmetrics never looks for its extras again, so hide them only if no code of the user's runs.
    """
    global _hid_extras
    if "pytorch_lightning" in sys.modules or not _owned:
        return
    gc.disable()
    _hid_extras = hide_extras
    if hide_extras:
        _import_torchmetrics_alone()
    importlib.import_module("pytorch_lightning")
    gc.freeze()
    gc.enable()


def hide_gpus() -> None:
    """Once autograd has seen a GPU it refuses to run in a fork, even on the CPU."""
    if _owned:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def hid_extras() -> bool:
    return _hid_extras


def _import_torchmetrics_alone() -> None:
    checks: Any = importlib.import_module("lightning_utilities.core.imports")
    requirement, available = checks.RequirementCache, checks.package_available

    class WithoutExtras(requirement):  # type: ignore[valid-type,misc]
        def __bool__(self) -> bool:
            return not str(self.requirement).startswith(_EXTRAS) and super().__bool__()

    checks.RequirementCache = WithoutExtras
    checks.package_available = lambda name: name not in _EXTRAS and available(name)
    try:
        importlib.import_module("torchmetrics")
    finally:
        checks.RequirementCache, checks.package_available = requirement, available
