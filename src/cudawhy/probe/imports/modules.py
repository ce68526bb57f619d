"""Finds a module's file as `import` would."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Set

from ..files import BadBinary, Files, join

_LARGEST_SOURCE = 4 << 20
EXTENSIONS = ("so", "pyd")  # these win over a .py file beside them


class Module(NamedTuple):
    name: str
    source: str  # its .py file; empty for a compiled module and for a namespace package
    folders: Sequence[str]  # where its submodules lie; none unless it is a package
    is_compiled: bool = False


class Modules:
    def __init__(self, files: Files, path: Sequence[str]) -> None:
        self.files, self.path = files, path
        self._found: Dict[str, Optional[Module]] = {}
        self._entries: Dict[str, Dict[str, Set[str]]] = {}
        self._kept: Dict[str, Optional[bytes]] = {}
        self.consulted: Set[str] = set()  # every file and folder that an answer rests on

    def find(self, name: str) -> Optional[Module]:
        if name not in self._found:
            parent, _, last = name.rpartition(".")
            package = self.find(parent) if parent else None
            folders = package.folders if package else () if parent else self.path
            self._found[name] = self._search(name, last, folders)
        return self._found[name]

    def _search(self, name: str, last: str, folders: Sequence[str]) -> Optional[Module]:
        portions: List[str] = []
        for folder in folders:
            kinds = self.entries(folder).get(last)
            if not kinds:
                continue
            path = join(folder, last)
            inner = self.entries(path).get("__init__", set()) if "" in kinds else set()
            for found, stem, inside in ((inner, f"{path}/__init__", [path]), (kinds, path, [])):
                if not found.isdisjoint(EXTENSIONS) or found == {"pyc"}:
                    return Module(name, "", inside, is_compiled=True)
                if "py" in found:
                    return Module(name, f"{stem}.py", inside)
            if "" in kinds:
                portions.append(path)
        return Module(name, "", portions) if portions else None

    def entries(self, folder: str) -> Dict[str, Set[str]]:
        """The endings of each stem in a folder; "" for a name that has none."""
        if folder not in self._entries:
            stems = self._entries[folder] = {}
            for entry in self.files.names(folder):
                stem, _, rest = entry.partition(".")
                stems.setdefault(stem, set()).add(rest.rpartition(".")[2])
            self.consulted.add(folder)
        return self._entries[folder]

    def text(self, path: str, keep: bool = True) -> Optional[bytes]:
        """After a newline, so that every line follows one. None if it cannot be read whole."""
        if path in self._kept:
            return self._kept[path]
        self.consulted.add(path)
        try:
            with self.files.open(path) as blob:
                text = b"\n" + blob.read(0, blob.size) if blob.size <= _LARGEST_SOURCE else None
        except (OSError, ValueError, BadBinary):
            text = None
        if keep:
            self._kept[path] = text
        return text
