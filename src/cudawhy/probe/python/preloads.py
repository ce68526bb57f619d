"""Reads the start-up hook that `fix --apply` leaves, and plays it in a modelled process."""

import json
import posixpath
import re
from typing import List, Optional

from ..files import Files, join
from ..loader.glibc import Found
from ..loader.process import Process
from .layout import imports_site
from .stack import Stack

# The number is the format's. A hook that behaves otherwise gets another, and this one stays known.
HOOK_MODULE = "_cudawhy_preload_1"
_CALL = rf"(?m)^import {HOOK_MODULE}; {HOOK_MODULE}\.before\((.*)\)\s*$"


def hook_name(package: str) -> str:
    return f"cudawhy-{package}.pth"


def hook_line(modules: List[str], libraries: List[str]) -> str:
    arguments = f"{json.dumps(modules)}, {json.dumps(libraries)}"
    return f"import {HOOK_MODULE}; {HOOK_MODULE}.before({arguments})"


def listed_libraries(text: str) -> List[str]:
    call = re.search(_CALL, text)
    try:
        _, libraries = json.loads(f"[{call.group(1) if call else ''}]")
    except (ValueError, RecursionError):
        return []
    return [one for one in libraries if isinstance(one, str)] if isinstance(libraries, list) else []


def runs_hooks(files: Files, prefix: str) -> bool:
    """An embedded Python reads no .pth file unless its ._pth file says `import site`."""
    return all(imports_site(files, path) for path in files.glob(prefix, "python*._pth")[:1])


def play_hook(stack: Stack, package: str, process: Process) -> None:
    """As apply/preload_hook.py would. What fails to load there is left for the package to miss."""
    site = next((s for s in stack.python.path if _has_hook(stack.files, s, package)), None)
    if not site or not runs_hooks(stack.files, stack.python.prefix):
        return
    listed = listed_libraries(stack.files.text(join(site, hook_name(package))) or "")
    paths = [posixpath.normpath(posixpath.join(site, library)) for library in listed]

    def find(name: str, first: Optional[str] = None) -> Optional[str]:
        beside = (join(posixpath.dirname(path), name) for path in filter(None, (first, *paths)))
        return next(filter(stack.files.is_file, (*beside, *stack.wheel_libraries(name))), None)

    own_rescue, process.rescue = process.rescue, find
    for path in filter(None, (find(posixpath.basename(path), path) for path in paths)):
        trial = process.fork()
        trial.open(Found(path, "preload"), "import")
        if all(use.answer or not stack.is_cuda_library(use.name) for use in trial.uses):
            process.open(Found(path, "preload"), "lazy")
    # Only the package's own requests say how much a library matters.
    process.rescue, process.uses = own_rescue, []


def _has_hook(files: Files, site: str, package: str) -> bool:
    names = (hook_name(package), f"{HOOK_MODULE}.py")
    return site.endswith("-packages") and all(files.is_file(join(site, name)) for name in names)
