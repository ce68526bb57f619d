"""Programs and data that a package looks for while it runs, such as ptxas and libdevice."""

from typing import Iterator, List, Optional

from ..binary.binaries import Json
from ..files import join
from ..loader.glibc import Requester
from ..loader.process import Process
from .distributions import Distribution
from .locate import on_path
from .stack import Stack, matches_any


def missing_tools(stack: Stack, distribution: Distribution, process: Process) -> List[Json]:
    """As the model's MissingLibrary. docs/contributing.md describes the rows."""
    missing = []
    for row in stack.knowledge["tools"]:
        if not matches_any(distribution.name, row["for"]):
            continue
        if stack.search(distribution, *row["if"]) is None or _is_there(stack, distribution, row):
            continue
        if "linked_by" in row and _can_link(stack, distribution, row, process):
            continue
        is_optional = "optional_if" in row and stack.search(distribution, *row["optional_if"])
        unused = _first_in(stack, distribution, row.get("otherwise", []), row["name"])
        missing.append(
            {
                "name": row["name"],
                "needed_by": "",
                "stage": "lazy" if is_optional else row["stage"],
                "elsewhere": [{"path": unused}] if unused else [],
                "is_tool": True,
            }
        )
    return missing


def _is_there(stack: Stack, distribution: Distribution, row: Json) -> bool:
    """Also where we cannot tell."""
    if any(word in stack.variables.get(name, "") for name, word in row.get("unless", {}).items()):
        return True
    if row.get("on_path"):
        is_foreign = stack.python.system == "windows" and "SYSTEMROOT" not in stack.variables
        if is_foreign or any(on_path(stack.files, [row["name"]], stack.variables)):
            return True
    decisive = list(_folders(stack, distribution, row.get("decided_by", [])))[:1]
    folders = [*row.get("folders", []), *(decisive or row.get("otherwise", []))]
    return bool(_first_in(stack, distribution, folders, row["name"]))


def _first_in(
    stack: Stack, distribution: Distribution, templates: List[str], name: str
) -> Optional[str]:
    folders = _folders(stack, distribution, templates)
    paths = (join(folder, name) + suffix for folder in folders for suffix in ("", ".exe"))
    return next(filter(stack.files.is_file, paths), None)


def _folders(stack: Stack, distribution: Distribution, templates: List[str]) -> Iterator[str]:
    for template in templates:
        if template.startswith("{site}"):
            yield from (folder + template[len("{site}") :] for folder in stack.python.path)
        else:
            yield from stack.folders(distribution, [template])


def _can_link(stack: Stack, distribution: Distribution, row: Json, process: Process) -> bool:
    """The package has a library for each release of the tool, and any one will do."""
    users = stack.own_files(distribution, [row["linked_by"]])
    for path in users:
        user = Requester(path, stack.binaries.describe(path) or {})
        names = [name for name in user.facts.get("needed", ()) if name.startswith(row["name"])]
        if names and all(process.locate(name, (user,)) for name in names):
            return True
    return not users
