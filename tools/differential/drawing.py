"""The cases of a round, with their truth. cudawhy has no part in this."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from zlib import crc32

from tools.differential import disturbances, truth
from tools.differential.bases import Base
from tools.differential.disturbances import MOVE, MOVE_ALONE, NOTHING, REMOVE, RIVAL, Disturbance
from tools.differential.environment import environment
from tools.differential.records import remembered
from tools.differential.truth import BROKEN, HEALTHY, UNCLEAR

# Each kind's share of the cases. What one kind cannot supply is left to the next.
SHARES = {
    BROKEN: {NOTHING: 0, RIVAL: 0.10, REMOVE: 0.20, MOVE: 0.30, MOVE_ALONE: 0.40},
    HEALTHY: {NOTHING: 0.34, RIVAL: 0.10, REMOVE: 0.10, MOVE: 0.23, MOVE_ALONE: 0.23},
}
MOST_FOR_A_PACKAGE = 2  # of one kind and state; else most faults would be NumPy's


@dataclass(frozen=True)
class Case:
    name: str
    stack: str
    kind: str
    disturbed: list[str]  # the package, and its rival
    steps: list[list[str]]  # arguments of `uv pip`
    state: str
    why: str = ""
    failing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)

    @property
    def action(self) -> str:
        """Such as "install numpy==1.24.1 --no-deps"."""
        typed = (" ".join(w for w in s if w == "--no-deps" or w[0] != "-") for s in self.steps)
        return "; ".join(typed) or "undisturbed"


def draw(
    bases: Mapping[str, Base], seed: int, wanted: Mapping[str, int], folder: Path, workers: int
) -> Iterator[Case]:
    """`wanted` counts by state. The cases are the same for any number of workers."""
    taken: Counter[str] = Counter()
    for number, kind in enumerate(SHARES[BROKEN], 1):
        due = {state: sum(list(SHARES[state].values())[:number]) for state in wanted}
        room = {state: round(wanted[state] * due[state]) - taken[state] for state in wanted}
        proposals = disturbances.proposals(kind, list(bases.values()), seed)
        for case in select(proposals, partial(attempt, bases, folder), room, workers):
            taken[case.state] += 1
            yield case


def select(
    proposals: Iterable[Disturbance],
    try_out: Callable[[Disturbance], Case],
    room: Mapping[str, int],
    workers: int,
) -> Iterator[Case]:
    """Tries the proposals in their order until there is no more room for either state."""
    left, used = Counter(room), Counter[tuple[str, str]]()

    def fits(package: str, state: str) -> bool:
        return left[state] > 0 and not (package and used[package, state] >= MOST_FOR_A_PACKAGE)

    useful = (p for p in proposals if any(fits(p.package, state) for state in room))
    running: deque[tuple[str, Future[Case]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        while +left:
            while len(running) < 2 * workers - 1 and (proposal := next(useful, None)):
                running.append((proposal.package, pool.submit(try_out, proposal)))
            if not running:
                break
            package, future = running.popleft()
            if fits(package, (case := future.result()).state):
                left[case.state] -= 1
                used[package, case.state] += 1
                yield case
        pool.shutdown(cancel_futures=True)


def attempt(bases: Mapping[str, Base], folder: Path, disturbance: Disturbance) -> Case:
    base = bases[disturbance.stack]
    digest = crc32(repr((disturbance, base.asked, base.versions)).encode())
    name = f"{base.name}-{digest:08x}"
    path = folder / "attempts" / f"{name}.json"
    named = list(filter(None, (disturbance.package, disturbance.rival)))
    case = partial(Case, name, base.name, disturbance.kind, named)

    def find() -> Case:
        if disturbance.kind == NOTHING:
            return case([], HEALTHY)  # or it would be no base
        with environment(folder, path.with_suffix(".txt")) as made:
            made.install(base.pins)
            try:
                steps = disturbances.commands(disturbance, base, made)
                disturbances.carry_out(steps, made)
            except disturbances.Impossible as reason:
                return case([], UNCLEAR, str(reason))
            changed = sorted({name for name, _ in base.versions.items() ^ made.versions().items()})
            found = truth.on_a_gpu(truth.find(made, base.asked, changed), changed)
        return case(steps, found.state, found.why, found.failing, changed)

    return remembered(path, Case, find)
