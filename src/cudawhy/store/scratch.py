"""A temporary folder that does not outlive us."""

from __future__ import annotations

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[str]:
    """While it exists, `kill` and a closed terminal unwind the stack, as Ctrl-C does."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    folder = tempfile.mkdtemp(prefix="cudawhy-", dir=parent)
    try:
        for number in taken:
            signal.signal(number, _leave)
        yield folder
    finally:
        try:
            _remove(folder)
        finally:
            for number in taken:
                signal.signal(number, signal.SIG_DFL)


def _leave(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)


def _remove(folder: str) -> None:
    """Removing gigabytes takes long enough to be interrupted itself."""
    try:
        shutil.rmtree(folder, ignore_errors=True)
    except (KeyboardInterrupt, SystemExit):
        _remove(folder)
        raise
