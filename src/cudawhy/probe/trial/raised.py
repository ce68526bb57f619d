"""Describes an exception while its frames and objects still exist."""

import linecache
import os
import re
import sys
import traceback
import types
from typing import Any, Dict, List, Tuple

_HERE = os.path.dirname(__file__)
Frames = List[Tuple[types.FrameType, int]]


class WrongResultError(Exception):
    """A step's own verdict, which holds in every release of the package."""


def text_of(error: BaseException) -> str:
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    text = "".join(line for line in lines if not line.startswith(f'  File "{_HERE}'))
    return text.replace(f"{__name__}.", "")[-30_000:]


def describe(error: BaseException) -> Dict[str, Any]:
    """The fields of the host's `Raised`, for the exception that the others only wrap."""
    frames, seen = _frames(error), [error]
    while True:
        inner = error.__cause__ or (error.__context__ if _is_deliberate(frames) else None)
        if inner is None or inner in seen or not inner.__traceback__:
            break
        error, frames = inner, frames + _frames(inner)
        seen.append(inner)
    modules = [_module(frame) for frame, _ in frames]
    return {
        "kinds": [kind.__name__ for kind in type(error).__mro__],
        "message": str(error).strip()[:2000],
        "modules": modules,
        "path": frames[-1][0].f_code.co_filename if frames else "",
        "importing": [m for m, (f, _) in zip(modules, frames) if f.f_code.co_name == "<module>"],
        "is_deliberate": _is_deliberate(frames),
        "owner": _owner(error, frames),
        "named": _named_modules(frames),
    }


def _frames(error: BaseException) -> Frames:
    """Without ours, and without the import system's."""
    return [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith((_HERE, "<frozen"))
        and _module(frame) != "importlib"
    ]


def _module(frame: types.FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _statement(frames: Frames) -> str:
    return linecache.getline(frames[-1][0].f_code.co_filename, frames[-1][1] or 0) if frames else ""


def _is_deliberate(frames: Frames) -> bool:
    if not frames:
        return False
    frame = frames[-1][0]
    # The line may be the last of a long statement, so the instruction is asked too.
    from opcode import opname

    is_raise = opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"
    return is_raise or _statement(frames).lstrip().startswith(("raise ", "assert "))


def _owner(error: BaseException, frames: Frames) -> str:
    """The module of whatever lacks a name, or of the function that lacks a parameter."""
    if getattr(error, "obj", None) is not None and isinstance(error, AttributeError):
        lacking = getattr(error, "obj", None)
        if isinstance(lacking, types.ModuleType):
            return lacking.__name__
        return str((lacking if isinstance(lacking, type) else type(lacking)).__module__)
    if isinstance(error, ImportError):  # Python 3.6's message leaves the module out
        return "".join(re.findall(r"\bfrom (\w[\w.]*) import", _statement(frames)))
    named = re.match(
        r"(?:type object )?'(\w+)' (?:object )?has no attr"
        r"|(\w+)(?:\.\w+)?\(\) (?:got|missing|takes)",
        str(error.args[0]) if error.args else "",
    )
    if not named or not frames:
        return ""
    name = named.group(1) or named.group(2)
    spaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    for space in (frames[-1][0].f_globals, *spaces):
        if isinstance(space.get(name), (type, types.FunctionType)):
            return str(space[name].__module__)
    return ""


def _named_modules(frames: Frames) -> List[str]:
    """Those that the failing statement calls into, such as NumPy in `np.array(x, copy=False)`."""
    names = re.findall(r"(?<![\w.])(\w+)\.", _statement(frames))
    values = [frames[-1][0].f_globals.get(name) for name in names]
    return [value.__name__ for value in values if isinstance(value, types.ModuleType)]
