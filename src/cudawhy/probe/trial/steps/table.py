"""The steps, by the module that they try."""

from importlib import import_module
from typing import Any, Callable, Dict, NamedTuple, Tuple

Action = Callable[[], object]


class FirstStep(NamedTuple):
    action: Action
    needs: Tuple[str, ...]  # modules without which it is left out
    is_for_gpu: bool  # it opens what only work on a GPU needs


STEPS: Dict[str, Dict[str, FirstStep]] = {}


def step(module: str, name: str, needs: str = "", gpu: bool = False) -> Callable[[Action], Action]:
    def add(action: Action) -> Action:
        STEPS.setdefault(module, {})[name] = FirstStep(action, tuple(needs.split()), gpu)
        return action

    return add


def use(module: str) -> Any:
    return import_module(module)
