"""Runs a program that may hang, flood its output or be unkillable."""

import contextlib
import os
import subprocess
import threading
import time
from typing import IO, Callable, List, Mapping, NamedTuple, Optional, Sequence

_MAX_OUTPUT = 8 << 20


class Result(NamedTuple):
    status: Optional[int]  # None: it did not start, or did not end in time
    stdout: str
    stderr: str  # or why it did not start
    timed_out: bool = False


class Child:
    """Starts at once, so that several can run while we read files.

    It has `seconds` in all, or that long again each time that it prints `heartbeat`.
    """

    def __init__(
        self,
        argv: Sequence[str],
        seconds: float,
        variables: Optional[Mapping[str, str]] = None,
        folder: Optional[str] = None,
        heartbeat: bytes = b"",
    ) -> None:
        self._seconds, self._heartbeat = seconds, heartbeat
        self._deadline = time.monotonic() + seconds
        self._output: List[bytearray] = [bytearray(), bytearray()]
        self._process: Optional[subprocess.Popen[bytes]] = None
        try:
            self._process = subprocess.Popen(
                list(argv),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                cwd=folder,
                start_new_session=os.name != "nt",
            )
        except (OSError, ValueError) as error:
            self._failure = getattr(error, "strerror", None) or str(error)
            return
        self._readers = [
            threading.Thread(target=self._drain, args=pair, daemon=True)
            for pair in zip((self._process.stdout, self._process.stderr), self._output)
        ]
        for reader in self._readers:
            reader.start()

    def result(self, waiting: Callable[[], None] = lambda: None) -> Result:
        """Waits until the deadline at most, and calls `waiting` several times a second."""
        process = self._process
        if process is None:
            return Result(None, "", self._failure)
        try:
            self._wait(process, waiting)
        finally:
            status = process.poll()
            if status is None:
                _kill(process)
        stdout, stderr = (bytes(data).decode("utf-8", "replace") for data in self._output)
        return Result(status, stdout, stderr, timed_out=status is None)

    def is_running(self) -> bool:
        """False once the deadline has passed, so that `result` would not wait."""
        return bool(self._process and self._process.poll() is None and self._seconds_left())

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
            _kill(self._process)

    def latest_output(self) -> str:
        return self._output[0][-4096:].decode("utf-8", "replace")

    def _wait(self, process: "subprocess.Popen[bytes]", waiting: Callable[[], None]) -> None:
        for reader in self._readers:
            # A daemon that the child left behind may hold the pipes open.
            while reader.is_alive() and process.poll() is None and self._seconds_left():
                reader.join(min(0.05, self._seconds_left()))
                waiting()
            reader.join(0.2)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(self._seconds_left())

    def _seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def _drain(self, pipe: IO[bytes], kept: bytearray) -> None:
        with pipe:
            for chunk in iter(lambda: os.read(pipe.fileno(), 1 << 16), b""):
                kept += chunk
                del kept[:-_MAX_OUTPUT]
                if self._heartbeat and self._heartbeat in chunk:
                    self._deadline = time.monotonic() + self._seconds


def _kill(process: "subprocess.Popen[bytes]") -> None:
    # A process stuck in the driver survives SIGKILL, so the wait is short.
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if os.name == "nt":
            process.kill()
        else:
            os.killpg(process.pid, 9)
        process.wait(0.1)
