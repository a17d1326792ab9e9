"""A table's bytes, from a plain file, a compressed one or an archive; and folders of parts."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO, Any

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.text import in_number_order, listed
from trainkit.inputs.table.table import MAX_BYTES

PARQUET = (".parquet", ".pq")
_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".lzma": lzma.open,
}
_DAMAGED = (
    *(OSError, EOFError, ValueError, zlib.error, lzma.LZMAError),
    *(zipfile.BadZipFile, tarfile.TarError, RuntimeError),  # the last for a password
)
_NOT_DATA = re.compile(r"(?i)^(?:readme|licen[cs]e|index$)|\.(?:md|pdf|html|names|docx?)$")


def unpacked(source: str) -> tuple[bytes, str, list[str]]:
    """The table's bytes, the suffix that tells their format, and notes. Nothing goes to disk."""
    content, name, notes = _read_bytes(source), PurePath(source.lower()), []
    try:
        # pandas' "x.parquet.gzip" is compressed inside, not as a whole.
        if name.suffix in _COMPRESSIONS:
            if not content.startswith(b"PAR1"):
                content = _limited(_COMPRESSIONS[name.suffix](io.BytesIO(content)), source)
            name = name.with_suffix(".tar" if name.suffix == ".tgz" else "")
        if name.suffix in (".zip", ".tar"):
            member, content = _member(content, name.suffix, source)
            name, notes = PurePath(member.lower()), [f"Unpacked {listed([member])}."]
    except _DAMAGED as error:
        raise UserError(f"Cannot unpack {source} ({error}). Unpack it yourself.") from error
    return content, name.suffix, notes


def _member(content: bytes, suffix: str, source: str) -> tuple[str, bytes]:
    if suffix == ".zip":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            name = _only_table([i.filename for i in archive.infolist() if not i.is_dir()], source)
            check_bytes(source, archive.getinfo(name).file_size)
            return name, _limited(archive.open(name), source)
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
        name = _only_table([member.name for member in tar if member.isfile()], source)
        return name, _limited(tar.extractfile(name) or io.BytesIO(), source)


def _only_table(names: list[str], source: str) -> str:
    tables = [
        name
        for name in names
        if not (PurePath(name).name.startswith(".") or _NOT_DATA.search(PurePath(name).name))
    ]
    if len(tables) != 1:
        held = f"{len(tables):,} files ({listed(tables)})" if tables else "no table"
        raise UserError(f"{source} holds {held}. Unpack it, and name one table.")
    return tables[0]


def _limited(stream: IO[bytes], source: str) -> bytes:
    """Read in pieces, since a small file can unpack to any size."""
    content = io.BytesIO()
    with stream:
        while piece := stream.read(2**24):
            check_bytes(source, content.tell() + len(piece))
            content.write(piece)
    return content.getvalue()


def check_bytes(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{source} holds more than the limit of {MAX_BYTES >> 30} GB. Use a part of it."
        )


def parquet_parts(folder: Path) -> list[Path]:
    """A folder's Parquet files in order, or none if it holds other data, such as images."""
    parts = []
    for root, folders, names in os.walk(folder):
        # Spark and Dask keep their bookkeeping under these prefixes.
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        for name in names:
            if name.startswith((".", "_")) or _NOT_DATA.search(name):
                continue
            if not name.lower().endswith(PARQUET):
                return []
            parts.append(Path(root, name))
    return sorted(parts, key=lambda part: in_number_order(str(part)))


def _read_bytes(source: str) -> bytes:
    path = Path(source).expanduser()
    if not path.exists():
        near = [other.name for other in path.parent.glob(f"*{path.suffix[-5:]}")]
        hint = did_you_mean(path.name, near) if near else "Check the path."
        raise UserError(f"{source} does not exist. {hint}")
    check_bytes(source, path.stat().st_size)
    return path.read_bytes()
