"""Is it sure that a module lacks a name or a submodule? In any doubt, it is not."""

import re
from typing import Dict, Iterator, List, Optional, Set

from ..files import join
from .modules import EXTENSIONS, Module, Modules
from .statements import has_word, star_sources

_MOST_FILES_SEARCHED = 4000
# Code that makes names which need not stand in the module's text.
_IS_OPEN = re.compile(
    rb"globals\(|locals\(|vars\(|exec\(|setattr\(|__dict__|__getattr__|sys\.modules\["
)
# Lazy modules that hand on only what their own package defines.
_HAS_A_TABLE = (b"_LazyModule(", b"attach(", b"attach_stub(")
_MOVES_MODULES = re.compile(rb"meta_path|__path__ *[=+]|__path__\.(?:app|ext|ins)|_namespace\(")


class Offers:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._searches: Dict[str, _Search] = {}

    def lacks_submodule(self, package: Module, name: str, is_doubted: bool) -> bool:
        """For one that has no file. Packages such as six and Keras make them as they load."""
        if package.is_compiled or not package.folders:
            return False
        parts = package.name.split(".")
        for length in range(len(parts), 0, -1):
            above = self._modules.find(".".join(parts[:length]))
            text = self._modules.text(above.source) if above and above.source else b""
            if text is None or has_word(text, name) or _MOVES_MODULES.search(text):
                return False
        return self.lacks(package, name, is_doubted)

    def lacks(self, module: Module, name: str, is_doubted: bool) -> bool:
        """`is_doubted`: the asker declares another release, so less proof is enough."""
        texts: List[bytes] = []
        if not self._is_unnamed(module, name, texts, set()):
            return False
        if not any(map(_IS_OPEN.search, texts)) and not self._has_a_builder(module, texts[0]):
            return True
        top = self._modules.find(module.name.partition(".")[0])
        if not top or not (is_doubted or any(mark in texts[0] for mark in _HAS_A_TABLE)):
            return False
        if not top.source or not top.folders:
            return is_doubted
        if top.name not in self._searches:
            self._searches[top.name] = _Search(self._modules, top.folders[0])
        return self._searches[top.name].is_absent(name)

    def _has_a_builder(self, package: Module, text: bytes) -> bool:
        """Whether a submodule that it names may fill it, as toolz's `tlz` is filled."""
        stems = (stem for folder in package.folders for stem in self._modules.entries(folder))
        named = (self._modules.find(f"{package.name}.{s}") for s in stems if has_word(text, s))
        texts = (self._modules.text(one.source) or b"" for one in named if one and one.source)
        return any(b"meta_path" in one or b"sys.modules[" in one for one in texts)

    def _is_unnamed(self, module: Module, name: str, texts: List[bytes], seen: Set[str]) -> bool:
        """In the module, and in those that it imports everything from; `texts` gets theirs."""
        if module.is_compiled or self._modules.find(f"{module.name}.{name}"):
            return False
        text = self._modules.text(module.source) if module.source else b""
        if text is None or has_word(text, name):
            return False
        if b"attach_stub" in text and has_word(
            self._modules.text(f"{module.source}i") or b"", name
        ):
            return False
        texts.append(text)
        seen.add(module.name)
        if b"_LazyModule(" in text:  # its star imports are for type checkers, and number thousands
            return True
        package = module.name if module.folders else module.name.rpartition(".")[0]
        sources = (self._modules.find(s) for s in star_sources(text, package) if s not in seen)
        return all(source and self._is_unnamed(source, name, texts, seen) for source in sources)


class _Search:
    """Looks through a whole package for a name that a lazy module might hand on."""

    def __init__(self, modules: Modules, folder: str) -> None:
        self._modules, self._folder = modules, folder
        self._fruitful: List[bytes] = []  # such as a table of models, which names most of them
        self._answers: Dict[str, bool] = {}

    def is_absent(self, name: str) -> bool:
        if name not in self._answers:
            is_known = any(_defines(text, name) for text in self._fruitful)
            self._answers[name] = not is_known and self._is_nowhere(name)
        return self._answers[name]

    def _is_nowhere(self, name: str) -> bool:
        for number, path in enumerate(self._sources()):
            is_allowed = number < _MOST_FILES_SEARCHED
            text = self._modules.text(path, keep=False) if path and is_allowed else None
            if text is None:
                return False
            if _defines(text, name):
                self._fruitful.append(text)
                return False
        return True

    def _sources(self) -> Iterator[Optional[str]]:
        """The nearest first. None stands for a compiled module, which may hold any name."""
        folders = [self._folder]
        for folder in folders:
            for stem, kinds in self._modules.entries(folder).items():
                if not kinds.isdisjoint(EXTENSIONS):
                    yield None
                if "py" in kinds:
                    yield join(folder, f"{stem}.py")
                if "" in kinds and stem != "__pycache__" and len(folders) < _MOST_FILES_SEARCHED:
                    folders.append(join(folder, stem))


def _defines(text: bytes, name: str) -> bool:
    if name.encode() not in text:
        return False
    forms = ("def {}(", "class {}(", "class {}:", "{} =", "\n{}:", " as {}", '"{}"', "'{}'")
    return any(form.format(name).encode() in text for form in forms)
