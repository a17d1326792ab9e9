"""Sharing the process with a caller's other threads, and with their settings of torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def exclusive_torch() -> Iterator[None]:
    """Run one thread at a time, with gradients on and autocast off.

    Building and training a network use what belongs to the whole process: torch's generator and
    thread count, the working folder and `sys.path`.
    """
    import torch

    with (
        _lock,
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
    ):
        yield


def is_only_thread() -> bool:
    """Daemon threads, such as tqdm's monitor and a notebook's own, do not count."""
    return [t for t in threading.enumerate() if not t.daemon] == [threading.current_thread()]
