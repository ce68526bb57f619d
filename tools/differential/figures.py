"""The figures of a round, beside their bars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tools.differential.drawing import Case
from tools.differential.judging import FOUND, REPAIRED, SILENT, UNDONE, Result
from tools.differential.truth import BROKEN, HEALTHY

# What is counted, in which cases, the question, its right mark, and the bar in percent.
_BARS = (
    ("No false alarm, check", HEALTHY, "check", SILENT, 100),
    ("No false alarm, check --verify", HEALTHY, "verify", SILENT, 100),
    ("Faults found, check", BROKEN, "check", FOUND, 75),
    ("Faults found, check --verify", BROKEN, "verify", FOUND, 95),
    ("Repaired", BROKEN, "fix", REPAIRED, 80),
    ("Undone", BROKEN, "undo", UNDONE, 100),
)


@dataclass(frozen=True)
class Figure:
    label: str
    right: int
    asked: int
    bar: int

    @property
    def is_met(self) -> bool:
        return 100 * self.right >= self.bar * self.asked

    def __str__(self) -> str:
        share = f"{self.right:3} of {self.asked:<3} {100 * self.right // self.asked:3}%"
        return (
            f"{self.label:31} {share}   bar {self.bar:3}%   {'met' if self.is_met else 'NOT MET'}"
        )


def figures(judged: Sequence[tuple[Case, Result]]) -> list[Figure]:
    found = []
    for label, state, question, right, bar in _BARS:
        marks = [r.marks[question] for c, r in judged if c.state == state and question in r.marks]
        if marks:
            found.append(Figure(label, marks.count(right), len(marks), bar))
    return found


def line(case: Case, result: Result | None = None) -> str:
    marks = "".join(f" {key}:{mark}" for key, mark in result.marks.items()) if result else ""
    return f"{case.name:26} {case.state:7}{marks}  ({case.action})"
