"""Why an import that the files seem to refuse may work all the same. Asked only about a fault."""

import re
from typing import Callable, Iterator, List, Sequence

from ..files import BadBinary, join
from .modules import Modules
from .statements import has_word

_CHANGES_THE_PATH = (b"sys.path.insert", b"sys.path.append", b"sys.path.extend", b"sys.path[")
_HOOKS_IMPORTS = (b"sys.path =", b"sys.path +=", b"meta_path", b"addsitedir")
_BUNDLE_DEPTH = 3
_ZIP_DIRECTORY = 4 << 20  # the names stand at an archive's end


class Excuses:
    """`earlier` gives the modules that were imported so far."""

    def __init__(self, modules: Modules, earlier: Callable[[], List[str]]) -> None:
        self._modules, self._earlier = modules, earlier
        self._files, self._path = modules.files, modules.path

    def is_patched(self, name: str) -> bool:
        """Whether code that ran before may have put that attribute or module in place."""
        word = re.escape(name.encode())
        patch = re.compile(
            rb"(?<!self)(?<!cls)\.%s = |(?:sys\.modules|setattr\().{0,200}\b%s\b" % (word, word)
        )
        texts = (*self._texts(self._earlier()), *self._start_up())
        return any(patch.search(text) for text in texts if name.encode() in text)

    def may_be_found(self, name: str, asker: str, is_declared: bool) -> bool:
        """For a top-level module on no folder of the path. A declared one is not vendored."""
        if name.startswith("_") or any(has_word(text, name) for text in self._start_up()):
            return True
        if any(self._is_zipped(name, entry) for entry in self._path):
            return True
        own = (asker.partition(".")[0], "sitecustomize")
        for module in () if is_declared else (*self._earlier(), "sitecustomize"):
            text, top = b"".join(self._texts([module])), module.partition(".")[0]
            if any(mark in text for mark in _CHANGES_THE_PATH + _HOOKS_IMPORTS) and (
                top in own or has_word(text, name) or self._bundles(top, name)
            ):
                return True
        return False

    def _bundles(self, top: str, name: str) -> bool:
        """Whether a package holds such a module, which it could put on the path."""
        package = self._modules.find(top)
        folders = list(package.folders) if package else []
        for _ in range(_BUNDLE_DEPTH):
            listed = [(folder, self._modules.entries(folder)) for folder in folders]
            if any(name in entries for _, entries in listed):
                return True
            folders = [join(f, stem) for f, stems in listed for stem in stems if "" in stems[stem]]
        return False

    def _texts(self, names: Sequence[str]) -> Iterator[bytes]:
        for module in map(self._modules.find, names):
            if module and module.source:
                yield self._modules.text(module.source, keep=False) or b""

    def _start_up(self) -> Iterator[bytes]:
        yield from self._texts(("sitecustomize", "usercustomize"))
        for folder in self._path:
            for hook in self._files.glob(folder, "*.pth"):
                lines = (self._modules.text(hook) or b"").splitlines()
                yield from (line for line in lines if line.startswith(b"import"))

    def _is_zipped(self, name: str, entry: str) -> bool:
        try:
            with self._files.open(entry) as archive:
                names = archive.read_some(max(0, archive.size - _ZIP_DIRECTORY), _ZIP_DIRECTORY)
        except (OSError, ValueError, BadBinary):
            return False  # a folder, or nothing
        return f"{name}/".encode() in names or f"{name}.py".encode() in names
