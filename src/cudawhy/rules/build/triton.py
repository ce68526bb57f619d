"""Triton compiles a C module against Python.h when its first kernel runs."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.knowledge.codes import problem
from cudawhy.model.evidence import Origin
from cudawhy.model.problem import Outcome, Problem, Refuted, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.rules.subjects import judged_packages

_NAMES = ("triton", "pytorch-triton", "triton-windows")


def triton_can_compile(snapshot: Snapshot) -> Iterator[Outcome]:
    triton = next(filter(None, map(snapshot.package, _NAMES)), None)
    toolchain = snapshot.toolchain
    if not triton:
        return
    compiler = toolchain.c_compiler
    if compiler and compiler.trouble:
        facts = [
            triton.origin.shows(f"{triton.label} is installed"),
            compiler.origin.shows(compiler.complaint),
        ]
        # Beside a framework only torch.compile fails; alone, Triton can do nothing.
        is_alone = not snapshot.log and any(p is triton for p in judged_packages(snapshot))
        severity: Severity = "error" if is_alone else "warning"
        yield problem("triton-needs-compiler", triton.name, None, facts, severity=severity)
    elif compiler:
        yield Refuted("host-compiler", triton.name, f"Triton finds {compiler.path}")
    # A build reports the same header itself.
    if toolchain.missing_python_header and not toolchain.survey:
        yield python_header_missing(snapshot, "warning")


def python_header_missing(snapshot: Snapshot, severity: Severity) -> Problem:
    path = snapshot.toolchain.missing_python_header
    facts = [Origin(path).shows("Python.h is not there")] if path else []
    return problem("python-headers-missing", "python", None, facts, severity=severity)
