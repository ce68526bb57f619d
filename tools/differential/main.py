"""Disturbs real stacks, and compares cudawhy's answers with what their interpreter does.

Exit status 0 if every bar is met, 1 if one is not, 2 if the round could not be run.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from platformdirs import user_cache_dir

from tools.differential.bases import Base, base_of
from tools.differential.drawing import Case, draw
from tools.differential.environment import environment
from tools.differential.figures import figures, line
from tools.differential.judging import Result, judge
from tools.differential.processes import Failed
from tools.differential.records import remembered
from tools.differential.stacks import SMALL, STACKS
from tools.differential.truth import BROKEN, HEALTHY

QUESTIONS = ("check", "verify", "fix")
UNDO_EVERY = 4


def main(arguments: Sequence[str] | None = None) -> int:
    options = _options(arguments)
    try:
        return _round(options)
    except (Failed, OSError) as reason:
        print(f"differential: {reason}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("differential: interrupted; the same command goes on from here", file=sys.stderr)
        return 2


def _round(options: argparse.Namespace) -> int:
    names = options.stack or [stack.name for stack in STACKS]
    stacks = [stack for stack in (*STACKS, SMALL) if stack.name in names]
    print(f"differential: building {len(stacks)} stacks in {options.folder}", file=sys.stderr)
    with ThreadPoolExecutor(options.workers) as pool:
        bases = {b.name: b for b in pool.map(partial(base_of, folder=options.folder), stacks)}
    wanted, cases = {BROKEN: options.disturbed, HEALTHY: options.healthy}, []
    for case in draw(bases, options.seed, wanted, options.folder, options.workers):
        cases.append(case)
        drawn = f"drawn {len(cases)} of {sum(wanted.values())}"
        print(f"differential: {drawn}", file=sys.stderr, flush=True)
    if len(cases) < sum(wanted.values()):
        raise Failed(f"these stacks gave only {len(cases)} cases; ask for fewer")
    if options.draw_only:
        return 0
    return _judge_all(cases, bases, options)


def _judge_all(cases: list[Case], bases: Mapping[str, Base], options: argparse.Namespace) -> int:
    undone = [case for case in cases if case.state == BROKEN][::UNDO_EVERY]
    if unknown := set(options.case) - {case.name for case in cases}:
        raise Failed(f"this round has no case {min(unknown)}")
    cases = [case for case in cases if case.name in options.case] or cases
    output = options.folder / f"seed-{options.seed}" / options.label

    def one(case: Case) -> tuple[Case, Result]:
        questions = [*(options.only or QUESTIONS), *["undo"] * (case in undone)]
        result = _judge_one(case, bases[case.stack], questions, output / case.name, options)
        print(line(case, result) + "\n", end="", flush=True)
        return case, result

    with ThreadPoolExecutor(options.workers) as pool:
        judged = list(pool.map(one, cases))
    found = figures(judged)
    table = "\n".join(map(str, found))
    print(f"\n{table}\n\nReports and tracebacks: {output}")
    if cases and not options.case:
        (output / "table.txt").write_text("\n".join([*(line(*p) for p in judged), "", table, ""]))
    return 0 if all(figure.is_met for figure in found) else 1


def _judge_one(
    case: Case, base: Base, questions: Sequence[str], output: Path, options: argparse.Namespace
) -> Result:
    def ask() -> Result:
        with environment(options.folder, output / "transcript.txt", options.keep) as made:
            for kept in (options.folder / "attempts").glob(f"{case.name}.*"):
                shutil.copy(kept, output / f"truth{kept.suffix}")
            if options.keep:
                print(f"differential: {case.name} is kept: {made.python}", file=sys.stderr)
            command = [options.cudawhy] if options.cudawhy else [sys.executable, "-m", "cudawhy"]
            return judge(case, base, made, command, questions)

    path = output / f"result-{'-'.join(sorted(questions))}.json"
    if options.case:
        path.unlink(missing_ok=True)
    return remembered(path, Result, ask)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.differential", description=__doc__)
    add, stacks = parser.add_argument, [stack.name for stack in (*STACKS, SMALL)]
    add("--seed", type=_count, required=True, metavar="N")
    add("--disturbed", type=_count, default=60, metavar="N", help="broken stacks; 60 by default")
    add("--healthy", type=_count, default=30, metavar="N", help="working stacks; 30 by default")
    add("--stack", choices=stacks, action="append", help="draw from this one only; repeatable")
    add("--folder", type=Path, default=user_cache_dir("cudawhy-differential"), help="%(default)s")
    add("--workers", type=_count, default=2, metavar="N", help="cases at a time; 2 by default")
    add("--draw-only", action="store_true", help="find the cases and their truth, and stop")
    add("--only", choices=QUESTIONS, action="append", help="ask cudawhy only this; repeatable")
    add("--label", default="first", help="names the results; give another to judge afresh")
    add("--case", action="append", default=[], help="judge only this one, afresh; repeatable")
    add("--keep", action="store_true", help="keep the environments, as the questions left them")
    add("--cudawhy", metavar="PROGRAM", help="by default, that of this working tree")
    options = parser.parse_args(arguments)
    if not options.workers:
        parser.error("--workers is at least 1")
    if not shutil.which("uv"):
        parser.error("uv is not on PATH")
    if options.cudawhy:
        found = shutil.which(options.cudawhy) or parser.error(f"{options.cudawhy} is no program")
        options.cudawhy = str(Path(found).absolute())
    options.folder = options.folder.absolute()
    return options
