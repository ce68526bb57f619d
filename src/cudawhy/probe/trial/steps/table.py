"""The steps, by the module that they try."""

from importlib import import_module
from typing import Any, Callable, Dict, NamedTuple, Tuple

from ..raised import WrongResultError

Action = Callable[[], object]


class FirstStep(NamedTuple):
    action: Action
    needs: Tuple[str, ...]  # modules without which it is left out
    after: Tuple[str, ...]  # frameworks, of which the package imports the first that is installed
    is_for_gpu: bool  # it opens what only work on a GPU needs
    is_side: bool  # many programs do without this part


STEPS: Dict[str, Dict[str, FirstStep]] = {}


def step(
    module: str, name: str, needs: str = "", after: str = "", gpu: bool = False, side: bool = False
) -> Callable[[Action], Action]:
    def add(action: Action) -> Action:
        first = FirstStep(action, tuple(needs.split()), tuple((after or needs).split()), gpu, side)
        STEPS.setdefault(module, {})[name] = first
        return action

    return add


def use(module: str) -> Any:
    return import_module(module)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongResultError(otherwise)


def picture(size: int = 16) -> Any:
    return use("numpy").ones((size, size, 3), "uint8")


def samples() -> Tuple[Any, Any]:
    """Twenty points, and which of two classes each is in."""
    numpy = use("numpy")
    return numpy.sqrt(numpy.arange(40.0)).reshape(20, 2), numpy.arange(20) // 10
