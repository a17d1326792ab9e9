"""What a run ran on: versions, code, machine."""

import hashlib
import importlib.metadata
import importlib.util
import platform
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from trainkit.config.nested import named_targets
from trainkit.runs.record import Environment

_PACKAGES = ("trainkit", "torch", "pytorch-lightning", "torchmetrics", "numpy", "polars", "pillow")


def describe_environment(config: dict[str, Any], device: str, threads: int) -> Environment:
    commit, dirty = _git_state(Path.cwd())
    return Environment(
        versions=_versions(),
        code_digest=_code_digest(_own_modules(config)),
        git_commit=commit,
        git_dirty=dirty,
        machine=f"{platform.system()} {platform.machine()}",
        device=device,
        threads=threads,
    )


def _own_modules(config: dict[str, Any]) -> tuple[str, ...]:
    """The modules that the config names, other than trainkit's and torch's."""
    trained_with = {key: value for key, value in config.items() if key != "logger"}
    targets = (target.rpartition(".")[0] for target in named_targets(trained_with))
    return tuple(sorted({t for t in targets if t.split(".")[0] not in ("", "trainkit", "torch")}))


@cache
def _versions() -> dict[str, str]:
    installed = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version()} | installed


@cache
def _code_digest(modules: tuple[str, ...]) -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    files += [file for module in modules if (file := _source_of(module))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _source_of(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):  # defined in a notebook, or inside a class
        return None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


@cache
def _git_state(folder: Path) -> tuple[str | None, bool | None]:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]
    try:
        described = subprocess.check_output(
            command, cwd=folder, text=True, stderr=subprocess.DEVNULL, timeout=10
        )
    except (OSError, subprocess.SubprocessError):  # no git, or no repository
        return None, None
    commit, _, dirty = described.strip().partition("-")
    return commit, bool(dirty)
