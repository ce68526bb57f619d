"""Runs an installer, passes on what it prints, and turns its failure into one line."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cudawhy.formats.shell import through_cmd
from cudawhy.model.errors import InputError

Say = Callable[[str], None]
Variables = Mapping[str, "str | None"]  # None unsets
UNCHANGED: Variables = {}

# With PYTHONPATH, pip would take folders outside the environment for its own, and uninstall there.
_ALWAYS: Variables = {
    "PYTHONPATH": None,
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    **dict.fromkeys(("FORCE_COLOR", "CLICOLOR_FORCE")),  # a notebook sets them, and they would win
}
_COMPLAINT = re.compile(r"(?i)(error|critical|×|could not |no matching |\w+error\b)")
_MAX_COMPLAINT = 600


class Failure(InputError):
    """A step of a fix could not be done."""

    def __init__(self, message: str, output: str = ""):
        super().__init__(message)
        self.output = output  # all that the command printed


class Output(NamedTuple):
    stdout: str  # empty unless it was captured
    shown: str


def silent(line: str) -> None:
    """A `Say` for callers that show no progress."""


class Runner(NamedTuple):
    say: Say = silent
    # Children inherit the lock, so an installer that outlives a killed fix still holds it.
    lock: int | None = None
    variables: Variables = UNCHANGED

    def run(
        self,
        doing: str,
        argv: Sequence[str],
        variables: Variables | None = None,
        *,
        capture: bool = False,
    ) -> Output:
        """Raises Failure, whose message starts with `doing`. The child never outlives this call."""
        merged = {**os.environ, **_ALWAYS, **self.variables, **(variables or {})}
        is_batch = os.name == "nt" and argv[0].lower().endswith((".bat", ".cmd"))  # as conda is
        with tempfile.TemporaryFile() if capture else open(os.devnull, "rb") as captured:
            try:
                child = subprocess.Popen(
                    through_cmd(argv) if is_batch else list(argv),
                    stdin=subprocess.DEVNULL,
                    stdout=captured if capture else subprocess.PIPE,
                    stderr=subprocess.PIPE if capture else subprocess.STDOUT,
                    env={name: value for name, value in merged.items() if value is not None},
                    pass_fds=() if self.lock is None or os.name == "nt" else (self.lock,),
                )
            except (OSError, ValueError) as error:
                raise Failure(f"{doing} failed: cannot run {argv[0]}: {reason(error)}") from None
            shown = self._follow(child)
            captured.seek(0)
            output = Output(captured.read().decode("utf-8", "replace"), shown)
        if child.returncode:
            why = _complaint(output) or f"exit status {child.returncode}"
            raise Failure(f"{doing} failed: {why}", output.shown)
        return output

    def _follow(self, child: subprocess.Popen[bytes]) -> str:
        lines = []
        pipe = child.stdout or child.stderr
        assert pipe
        try:
            for raw in pipe:
                line = _without_secrets(raw.decode("utf-8", "replace").rstrip())
                if line:
                    lines.append(line)
                    self.say(f"  {line}")
            child.wait()
        finally:
            child.kill()  # does nothing once it has ended
            child.wait()
            pipe.close()
        return "\n".join(lines)


def reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _without_secrets(text: str) -> str:
    """Old pips print an index's password as it is."""
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)


def _complaint(output: Output) -> str:
    # With --json, conda and mamba complain on stdout.
    in_json = re.search(r'"(?:message|solver_problems)": \[?\s*"((?:[^"\\]|\\.)+)"', output.stdout)
    lines = [line.strip() for line in output.shown.splitlines()]
    first = next((n for n, line in enumerate(lines) if _COMPLAINT.match(line)), None)
    if in_json and first is None:
        text = _without_secrets(in_json[1].replace("\\n", " "))
    elif "Traceback (most recent call last):" in lines:  # pip's own crash, as on a full disk
        text = next((line for line in lines[::-1] if re.match(r"[\w.]+Error\b", line)), lines[-1])
    else:
        text = " ".join(lines[-2:] if first is None else lines[first:])
    text = " ".join(text.split())
    return text if len(text) <= _MAX_COMPLAINT else f"{text[:_MAX_COMPLAINT]}..."
