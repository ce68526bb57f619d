"""Tells a fix's stages, and on a terminal shows that a long one is alive."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cudawhy.apply.process import Say, silent
from cudawhy.report.progress import Progress

_TICK_SECONDS = 1.0


class Stages:
    def __init__(self, say: Say):
        self.say = say
        self._latest = ""

    def hear(self, line: str) -> None:
        """Takes the installer's chatter, of which only the latest line is ever on show."""
        self._latest = line.strip()

    @contextmanager
    def doing(self, title: str) -> Iterator[None]:
        """Nothing else may print or ask within it."""
        self.say(title)
        self._latest, done = "", threading.Event()
        ticker = threading.Thread(target=self._tick, args=(done,), daemon=True)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()

    def _tick(self, done: threading.Event) -> None:
        if self.say is silent or not (sys.stderr and sys.stderr.isatty()):
            return
        started = time.monotonic()
        with Progress() as progress:
            while not done.wait(_TICK_SECONDS):
                progress(f"  {time.monotonic() - started:.0f} s  {self._latest}")
