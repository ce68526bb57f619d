"""What changed since a command last worked, and which change broke it."""

from __future__ import annotations

import os
import re

from cudawhy.api.check import judge
from cudawhy.api.diff import change_tables, changes_json, compare_with_saved, not_compared
from cudawhy.diagnose.owners import module_at
from cudawhy.diagnose.suspects import Runs, suspicion_of
from cudawhy.formats.text_file import read_text as read_file
from cudawhy.logs.last_failure import Failure, last_failures
from cudawhy.model.errors import InputError
from cudawhy.model.report import Report
from cudawhy.model.snapshot import Snapshot
from cudawhy.report.upgrade import with_upgrade
from cudawhy.sources.last_run import GoodRun
from cudawhy.sources.log import read_text

_TAIL = 100_000  # characters of the output, which are read with no line left out
# Failures that another version of some package can bring, though no rule blames it.
_CODES = ("program-error", "package-versions-clash", "other-software-missing")
_CAUSES = (
    "broken-install",
    "companion-mismatch",
    "conflicting-packages",
    "numpy-abi",
    "upstream-bug",
    "wrong-environment",
)


def with_changes(report: Report, log: str, good: GoodRun, here: Snapshot) -> Report:
    failures = last_failures(read_text(log[-_TAIL:])) if _may_be_an_upgrade(report) else []
    runs = _runs(good, here, failures)
    suspicion = suspicion_of(failures, runs) if _ran_in(here, failures) else None
    if not suspicion and report.findings and report.findings[0].cause == "not-gpu":
        return report
    comparison = compare_with_saved(good.snapshot, here, judge([here], plans=False).findings)
    if suspicion:
        report, blame = with_upgrade(report, suspicion, runs)
        if suspicion.is_likely:
            comparison = comparison.blaming([one.name for one in suspicion.suspects], blame)
    when = good.snapshot.taken[:16].replace("T", " ")
    since = f"since the last good run ({when} UTC)" if when else "since the last good run"
    scope = "the packages or the GPU stack" if comparison.is_whole else "the GPU stack"
    same = () if comparison.changes else (("Changes", f"none in {scope} {since}"),)
    lacking = None if good.snapshot.installed else "the snapshot of the last good run"
    return report._replace(
        stack=(*report.stack, *same),
        tables=(*change_tables(comparison, f"Changed {since}"), *report.tables),
        unknowns=(*report.unknowns, *not_compared(comparison, lacking)),
        fields={**report.fields, "changes": changes_json(comparison)},
    )


def _may_be_an_upgrade(report: Report) -> bool:
    root = report.findings[0] if report.findings else None
    return not root or report.verdict != "broken" or root.code in _CODES or root.cause in _CAUSES


def _runs(good: GoodRun, here: Snapshot, failures: list[Failure]) -> Runs:
    files = [path for failure in failures for path in failure.own_files]
    imports = {path: _imports(path) for path in {failure.frames[-1].path for failure in failures}}
    return Runs(good.snapshot, here, good.ran_the_same(files), imports)


def _imports(path: str) -> list[str]:
    try:
        source = read_file(path) if path.endswith(".py") and os.path.isfile(path) else ""
    except InputError:
        return []
    return re.findall(r"(?m)^[ \t]*(?:import|from) ([A-Za-z_][\w.]*)", source)


def _ran_in(here: Snapshot, failures: list[Failure]) -> bool:
    """A shell script may have started another environment's Python than the one that was read."""
    paths = [
        frame.path for failure in failures for frame in failure.frames if module_at(frame.path)
    ]
    homes = {
        re.sub(r"(?i)/lib(?:64)?/(?:python[^/]*/)?site-packages/.*", "", path) for path in paths
    }
    venvs = [home for home in homes if _is_an_environment(home)]
    prefix = os.path.realpath(here.interpreter.prefix) if here.interpreter else ""
    return not venvs or prefix in map(os.path.realpath, venvs)


def _is_an_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
