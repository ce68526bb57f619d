"""What `cudawhy run` does once its command has ended."""

from __future__ import annotations

import os
import signal

from cudawhy.model.errors import InputError
from cudawhy.model.evidence import Unknown
from cudawhy.model.report import Report
from cudawhy.model.snapshot import Snapshot
from cudawhy.sources.driver_deadline import shorten_deadline
from cudawhy.sources.last_run import recall, remember
from cudawhy.sources.launch import launch_of
from cudawhy.sources.live import observe_live
from cudawhy.watch.windows import crash_of

_CRASHES = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGKILL")


def remember_run(argv: list[str], python: str | None) -> None:
    shorten_deadline()  # a job that has succeeded must not wait long for us
    here = _observe(argv, python)
    if isinstance(here, Snapshot):
        remember(argv, here)


def explain_run(argv: list[str], status: int, output: str, python: str | None) -> Report:
    from cudawhy.api.explain import explain_text

    try:
        here = _observe(argv, python)
    except InputError as error:
        here = Unknown("this machine's facts", str(error))
    log = "\n".join(filter(None, (output.strip(), _last_words(status))))
    report = explain_text(log, here) if log else None
    # The status says that something failed, however harmless each line is.
    if not report or report.verdict == "ok":
        shows = "its output does not show why" if log else "printed nothing"
        report = Report(
            "undecided",
            f"The command ended with status {status} and {shows}.",
            unknowns=(here,) if isinstance(here, Unknown) else (),
        )
    if report.findings and report.findings[0].cause == "not-gpu":
        # An ordinary bug is the commonest failure, and the machine's faults would bury it.
        report = Report(report.verdict, report.headline, report.findings[:1], quoted=report.quoted)
    return report if isinstance(here, Unknown) else _since_the_good_run(report, log, argv, here)


def _observe(argv: list[str], python: str | None) -> Snapshot | Unknown:
    launch = launch_of(argv)
    if launch.launcher and not python:
        why = f"they were not used, since {launch.launcher} may have run the command elsewhere"
        return Unknown(
            "this machine's facts", why, f"Put `cudawhy run --` after {launch.launcher}."
        )
    os.environ.update(launch.variables)
    return observe_live(python or launch.python)


def _last_words(status: int) -> str:
    """What a shell prints of a crash, which is no part of the command's own output."""
    numbers = [getattr(signal, name) for name in _CRASHES if hasattr(signal, name)]
    return (signal.strsignal(-status) or "") if -status in numbers else crash_of(status)


def _since_the_good_run(report: Report, log: str, argv: list[str], here: Snapshot) -> Report:
    try:
        good = recall(argv, here)
    except InputError as error:
        unread = Unknown("what changed since the last good run", str(error))
        return report._replace(unknowns=(*report.unknowns, unread))
    if not good:
        return report
    from cudawhy.api.since_good_run import with_changes

    return with_changes(report, log, good, here)
