"""Explains a cell's failure, if the GPU is the reason."""

from __future__ import annotations

import re
import sys
import traceback

from cudawhy.api.explain import explain_text, has_gpu_cause
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.finding import Finding
from cudawhy.model.report import Report
from cudawhy.notebook.stale import DiskWatch, as_report
from cudawhy.notebook.started import as_the_kernel_started, with_late_variables
from cudawhy.sources.live import observe_kernel

# A package that changed under the kernel has no part in these.
_WHATEVER_IS_LOADED = ("code-bug", "gpu-hidden", "gpu-lost", "out-of-memory", "shared-memory")
# Any package can fail in these ways, so they are ours only if the log names the GPU stack.
_ALSO_WITHOUT_A_GPU = (
    "broken-install",
    "companion-mismatch",
    "host-compiler",
    "no-matching-wheel",
    "numpy-abi",
    "system-library-too-old",
    "wrong-environment",
)
_GPU_WORDS = r"(?i)cuda|cudnn|nvidia|nvcc|nccl|gpu|torch|c10|flash.attn|xformers|vllm|_ZN2at"


def text_of(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("IPython."):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def explain_here(log: str) -> Report:
    """Explains a failure of the kernel itself."""
    with as_the_kernel_started():
        here = observe_kernel()
    return with_late_variables(explain_text(log, here))


def gpu_failure(log: str, disk: DiskWatch | None) -> Report | None:
    """`disk` is given where the kernel itself failed, and not a program that it started.

    The log alone decides whether to speak: a typing mistake is no time for the machine's faults.
    """
    from_log = explain_text(log)
    cause = from_log.findings[0].cause if has_gpu_cause(from_log) else None
    if cause in _ALSO_WITHOUT_A_GPU and not _names_the_gpu_stack(log):
        cause = None
    stale: tuple[Finding, ...] = ()
    if disk and (cause or disk.is_stale_in(log)):
        stale = disk.findings(log=log)
    if stale and cause not in _WHATEVER_IS_LOADED:
        return as_report(stale)  # the disk says nothing about what the kernel runs
    if not cause:
        return None
    if disk:
        report = explain_here(log)
    elif _is_from_another_python(log):
        report = from_log
    else:
        report = explain_text(log, observe_kernel())
    # Under a traceback, the cause and the fix come at once; `%cudawhy explain` has the rest.
    return report._replace(tables=()) if has_gpu_cause(report) else None


def _is_from_another_python(log: str) -> bool:
    folders = set(re.findall(r'File "([^"\n]{1,300}?-packages)[/\\]', log))
    return bool(folders) and folders.isdisjoint(sys.path)


def _names_the_gpu_stack(log: str) -> bool:
    # Not in a folder's name alone: an environment is often called "gpu" or "torch".
    text = re.sub(r"(?<!\S)\S{1,300}?-packages[/\\]", "", log)
    words = set(re.findall(r"[a-z][a-z0-9_]{2,30}", text))
    return bool(re.search(_GPU_WORDS, text)) or any(traits_of(word).family for word in words)
