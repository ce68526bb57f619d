"""Child processes, with a deadline and a transcript."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SECONDS = 1200
_INHERITED = ("CONDA_PREFIX", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "VIRTUAL_ENV")


class Failed(Exception):
    """The tool could not do its own work. This says nothing about cudawhy."""


@dataclass(frozen=True)
class Done:
    status: int | None  # None if it ran past the deadline
    stdout: str
    stderr: str

    @property
    def last_words(self) -> str:
        return "timed out" if self.status is None else " ".join(self.stderr.split())[-300:]


def run(
    argv: Sequence[object],
    folder: Path,
    variables: Mapping[str, str] = {},
    transcript: Path | None = None,
    given: str = "",
) -> Done:
    words = [str(word) for word in argv]
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    pipe, status = subprocess.PIPE, None
    with subprocess.Popen(
        words,
        cwd=folder,
        env={**kept, **variables},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        errors="replace",
        start_new_session=True,
    ) as child:
        try:
            stdout, stderr = child.communicate(given, SECONDS)
            status = child.returncode
        except subprocess.TimeoutExpired:
            stdout = stderr = ""
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
    if transcript:
        with open(transcript, "a", encoding="utf-8") as file:
            file.write(f"$ {shlex.join(words)}\n{stderr}{stdout}[exit {status}]\n\n")
    return Done(status, stdout, stderr)
