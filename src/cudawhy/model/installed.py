"""Any installed distribution. `Package` says more about those that have a part in GPU work."""

from typing import Literal, NamedTuple

# used: a framework, NumPy, or what requires one of them; a program would import it.
# needed: what those need, at any depth. Empty: outside the stack.
Role = Literal["used", "needed", ""]


class Installed(NamedTuple):
    name: str  # canonical
    version: str  # with its local part; empty where it is not known
    role: Role = ""
    modules: tuple[str, ...] = ()  # the top-level names that it can be imported by
    requires: tuple[str, ...] = ()  # PEP 508, without those of its extras
    from_index: bool = True  # False for a checkout, a file, an address, conda's and the system's
    imported_by: str = ""  # a used member whose import is sure to load it

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()


class BrokenImport(NamedTuple):
    """The source files show that importing a member fails. The first five are as in a Skew."""

    member: str
    asker: str
    provider: str
    kind: Literal["module", "name", "range"]
    wanted: str
    module: str  # what a program would import
    place: str  # the asker's file and line
