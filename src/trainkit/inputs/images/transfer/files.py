"""Finding a backbone's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from trainkit.common.errors import UserError, first_line, import_extra
from trainkit.common.files import file_digest

# Nothing else is fetched or read: pickled weights and a repository's code could run anything.
_WANTED = ("config.json", "preprocessor_config.json", "model*.safetensors", "model*.index.json")
# What a backbone that does not say is taken to expect: ImageNet's conventions.
USUAL_PREPROCESSOR: dict[str, Any] = {
    "size": 224,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}


@dataclass(frozen=True)
class BackboneFiles:
    name: str  # on the hub, or the absolute path of a folder
    revision: str | None  # the hub's commit
    folder: Path
    digest: str

    @property
    def preprocessor(self) -> dict[str, Any]:
        """The size and scaling of the images that the backbone was trained on, if it says."""
        path = self.folder / "preprocessor_config.json"
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged: {error}.") from error


def locate(name: str, revision: str | None) -> BackboneFiles:
    if Path(name).is_dir():
        folder = Path(name).resolve()
        name, revision = str(folder), None
    elif Path(name).is_absolute() or name.startswith(".") or name.count("/") > 1:
        raise UserError(f"The backbone {name} is not a folder, nor a name such as owner/model.")
    else:
        folder = _snapshot(name, revision)
        revision = folder.name
    if not _is_whole(folder):
        raise UserError(
            f"The backbone {name} needs config.json and model.safetensors. Weights in other "
            "formats can run code, and are never loaded."
        )
    files = sorted(file for pattern in _WANTED for file in folder.glob(pattern))
    stamped = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    return BackboneFiles(name, revision, folder, _digest(stamped))


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").exists() and any(folder.glob("model*.safetensors"))


def _snapshot(name: str, revision: str | None) -> Path:
    """A copy already on this machine comes first: it needs no network, and does not change."""
    hub = import_extra("huggingface_hub", "pretrained")

    def fetch(local: bool) -> Path:
        options = {"allow_patterns": list(_WANTED), "local_files_only": local}
        return Path(hub.snapshot_download(name, revision=revision, **options))

    try:
        if _is_whole(folder := fetch(local=True)):
            return folder
    except (OSError, ValueError):
        pass
    try:
        return fetch(local=False)
    except Exception as error:  # the hub's client lets those of its HTTP library through
        cause = first_line(error, 200)
        raise UserError(
            f"Cannot fetch the backbone {name} from huggingface.co ({cause}). Check the name and "
            "the connection, or name a folder with data.backbone=…"
        ) from error


@lru_cache(maxsize=8)
def _digest(stamped: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, *_ in stamped:
        digest.update(bytes.fromhex(file_digest(path)))
    return digest.hexdigest()
