"""Results kept as JSON, so that a round goes on from where it stopped."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

Record = TypeVar("Record")


def remembered(path: Path, kind: Callable[..., Record], make: Callable[[], Any]) -> Record:
    """The dataclass that is stored at `path`; `make` is called only if there is none."""
    if not path.exists():
        text = json.dumps(asdict(make()), indent=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(text)
        Path(file.name).replace(path)
    return kind(**json.loads(path.read_text()))
