"""Saving a data frame as a file, so that a run on it can be resumed and reproduced."""

import hashlib
import io
from pathlib import Path
from typing import Any

from trainkit.common.files import write_atomically
from trainkit.inputs.table.frames import read_frame


def keep_frame(frame: Any, home: Path) -> Path:
    """Write the frame under the hash of its content, so that each is saved once."""
    content = io.BytesIO()
    read_frame(frame).cells.write_parquet(content)
    digest = hashlib.sha256(content.getbuffer()).hexdigest()
    path = home / ".frames" / f"frame-{digest[:16]}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.getvalue())
    return path
