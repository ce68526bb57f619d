"""What `check` predicts from files, against what `check --verify` really runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tools.on_gpu.bench import Bench
from tools.on_gpu.product import verdict_of
from tools.on_gpu.rows import Row, Skipped, compared, skipped

_SECONDS = 180  # cold imports of several frameworks, and their first compilations


def rows(bench: Bench) -> Iterator[Row]:
    yield from comparison(bench.cudawhy.check(), bench.cudawhy.check("--verify", seconds=_SECONDS))


def comparison(predicted: Any, verified: Any) -> Iterator[Row]:
    """By the steps, since a predicted error stands in the verdict even where they all pass."""
    trial = verified.get("verify", {"steps": []})
    if not trial["steps"]:
        raise Skipped("no framework in this Python; name another with --python")
    failures = list(filter(_has_failed, trial["steps"]))
    works = trial["kernel_ran"] and not failures
    real = "kernels ran on the GPU" if trial["kernel_ran"] else "no kernel ran on a GPU"
    real = "a step failed" if failures else real
    verdict = predicted["verdict"]
    if verdict == "undecided":
        yield skipped("frameworks: check", "no prediction", verdict, real)
    else:
        yield compared("frameworks: check", verdict_of(predicted), real, works == (verdict == "ok"))
    for subject in dict.fromkeys(step["subject"] for step in trial["steps"]):
        steps = [step for step in trial["steps"] if step["subject"] == subject]
        failure = next((f"{s['step']}: {s['error']}" for s in steps if _has_failed(s)), None)
        if not failure and all(step["error"] for step in steps):
            continue  # such as a dependency that nothing imports
        check, real = f"frameworks: {subject}", failure or _what_ran(steps)
        if verdict == "ok":
            yield compared(check, "runs", real, not failure)
        else:
            yield skipped(check, "check does not say that it runs", real=real)


def _has_failed(step: Any) -> bool:
    return bool(step["error"]) and step.get("severity", "error") == "error"


def _what_ran(steps: list[Any]) -> str:
    names = ", ".join(dict.fromkeys(step["step"] for step in steps if step["step"] != "import"))
    place = "GPU" if any(step["gpu"] is not None for step in steps) else "CPU"
    return f"{names} on the {place}" if names else "import"
