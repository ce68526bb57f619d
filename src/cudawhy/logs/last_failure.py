"""The exception that ended a program, with those that led to it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from cudawhy.logs.culprits import is_installed
from cudawhy.logs.lines import Line, tidy, unpack
from cudawhy.logs.passage import Passage
from cudawhy.logs.tracebacks import Frame, Raised, exceptions, package_of

_CHAINED = r"The above exception was the direct cause|During handling of the above exception"
# A launcher's own, which only say that a child failed.
_OF_A_PARENT = ("ChildFailedError", "CalledProcessError", "ProcessExitedException")
_LAST_WORDS = 30  # lines that a message, a test runner or a shutdown may print after it


class Failure(NamedTuple):
    name: str
    message: str
    source: str  # such as "line 40"
    frames: tuple[Frame, ...]  # the innermost last; without Python's own and compiled ones
    is_importing: bool  # an installed package was being imported

    @property
    def quote(self) -> str:
        return f"{self.name}: {self.message}"[:220].rstrip(": ")

    @property
    def own_files(self) -> list[str]:
        return [frame.path for frame in self.frames if not is_installed(frame.path)]


def last_failures(lines: Sequence[Line]) -> list[Failure]:
    """The last one first. None where the program went on after it."""
    passage = Passage(tidy(unpack(lines)) or [Line(1, "")])
    raised = [one for one in exceptions(passage) if one.frames]
    after = len(passage.lines)
    while raised and raised[-1].name in _OF_A_PARENT:
        after = raised.pop().frames[0].row
    if not raised or after - passage.index_at(raised[-1].end) > _LAST_WORDS:
        return []
    chain = [raised.pop()]
    while raised and re.search(_CHAINED, passage.text[raised[-1].end : chain[-1].start]):
        chain.append(raised.pop())
    return [_failure(one, passage) for one in chain]


def _failure(raised: Raised, passage: Passage) -> Failure:
    is_importing = any(
        package_of(frame.path)
        and passage.lines[frame.row].text.endswith("<module>")
        and "runpy" not in caller.path  # `python -m` runs a module, and does not import it
        for caller, frame in zip(raised.frames, raised.frames[1:])
    )
    source = passage.origin(raised.start).source
    first, *others = raised.frames
    telling = (one for one in others if package_of(one.path) or not is_installed(one.path))
    return Failure(raised.name, raised.message, source, (first, *telling), is_importing)
