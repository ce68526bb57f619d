"""Walks from a module through all that it surely imports, to the first thing that is not there."""

from typing import Dict, NamedTuple, Optional, Set

from .excuses import Excuses
from .expired import Expired, Lack
from .modules import Module, Modules
from .offers import Offers
from .statements import Import, imports_in, is_statement, line_of

_DEEPEST = 150  # imports within imports; each takes three of Python's frames


class Fault(NamedTuple):
    lack: Lack
    asker: Module


class Guide:
    """What the tracer must be told about modules and their distributions."""

    def owner(self, module: str) -> str:
        raise NotImplementedError

    def has_room(self, module: str) -> bool:
        """Whether another file of its distribution may be read."""
        raise NotImplementedError

    def reach(self, module: str, reads: bool = True) -> bool:
        """Notes that it is imported. True if it is to be read."""
        raise NotImplementedError

    def is_unmet(self, asker: str, provider: str) -> bool:
        """Whether the first module's distribution declares another release of the second's."""
        raise NotImplementedError

    def is_declared(self, module: str) -> bool:
        """Whether a top-level module is named like an absent requirement."""
        raise NotImplementedError


class Tracer:
    def __init__(
        self, modules: Modules, expired: Expired, standard: Set[str], guide: Guide
    ) -> None:
        self._modules, self._expired, self._standard = modules, expired, standard
        self._guide = guide
        self._offers = Offers(modules)
        self._faults: Dict[str, Optional[Fault]] = {}
        self._excuses = Excuses(modules, lambda: list(self._faults))
        self._depth = 0

    def fault_in(self, name: str) -> Optional[Fault]:
        """The first that importing it would meet. A module that is not there has none."""
        if name not in self._faults:
            parent = name.rpartition(".")[0]
            fault = self.fault_in(parent) if parent else None
            if name not in self._faults:  # its package may have imported it
                self._faults[name] = fault  # what a circular import sees
                module = None if fault else self._modules.find(name)
                if module and module.source and self._depth < _DEEPEST:
                    self._depth += 1
                    self._faults[name] = self._read(module)
                    self._depth -= 1
        return self._faults[name]

    def _read(self, module: Module) -> Optional[Fault]:
        text = self._guide.reach(module.name) and self._modules.text(module.source, keep=False)
        if not text:
            return None
        package = module.name if module.folders else module.name.rpartition(".")[0]
        own, uses_numpy = module.name.partition(".")[0] + ".", False
        for statement in imports_in(text, package, self._standard):
            if statement.module.startswith(own) and not self._guide.has_room(module.name):
                continue
            uses_numpy = uses_numpy or text.startswith(b"\nimport numpy as np", statement.offset)
            fault = self._follow(statement, module, text)
            if fault:
                return fault
        lack = self._expired.in_file(module.source, text, uses_numpy)
        is_real = lack and not self._excuses.is_patched(lack.wanted.rpartition(".")[2])
        return Fault(lack, module) if lack and is_real else None

    def _follow(self, statement: Import, asker: Module, text: bytes) -> Optional[Fault]:
        def lacking(kind: str, wanted: str, name: str) -> Optional[Fault]:
            lack = Lack(kind, wanted, wanted, line_of(text, statement.offset))
            is_real = is_statement(text, lack.line) and not self._excuses.is_patched(name)
            return Fault(lack, asker) if is_real else None

        fault, target = self.fault_in(statement.module), self._modules.find(statement.module)
        if fault:
            return fault
        if not target or not target.source:  # else reading it has noted that
            self._guide.reach(statement.module, reads=False)
        if not target:
            absent = self._surely_absent(statement.module, asker)
            return lacking("module", statement.module, absent) if absent else None
        is_foreign = bool(statement.names) and self._guide.owner(target.name) != self._guide.owner(
            asker.name
        )
        for name in statement.names:
            if target.folders and self._modules.find(f"{target.name}.{name}"):
                fault = self._in_submodule(target, name, asker)
            elif is_foreign and name != "*" and name[:2] != "__":
                is_lacking = self._offers.lacks(
                    target, name, self._guide.is_unmet(asker.name, target.name)
                )
                fault = lacking("name", f"{target.name}.{name}", name) if is_lacking else None
            if fault:
                return fault
        return None

    def _in_submodule(self, package: Module, name: str, asker: Module) -> Optional[Fault]:
        """`from package import name` loads it only if the package has no such attribute."""
        fault = self.fault_in(f"{package.name}.{name}")
        if not fault or package is asker or not package.source:
            return fault
        text = self._modules.text(package.source) or b""
        return None if f" {name} =".encode() in text or b"dummy" in text else fault

    def _surely_absent(self, name: str, asker: Module) -> str:
        """The first part of the name that nothing will supply; empty if something might."""
        parent, _, last = name.rpartition(".")
        if not parent:
            is_declared = self._guide.is_declared(name)
            return "" if self._excuses.may_be_found(name, asker.name, is_declared) else name
        package = self._modules.find(parent)
        if not package:
            return self._surely_absent(parent, asker)
        # A package's own generated modules are its own affair.
        is_own = self._guide.owner(name) == self._guide.owner(asker.name)
        is_doubted = self._guide.is_unmet(asker.name, name)
        return "" if is_own or not self._offers.lacks_submodule(package, last, is_doubted) else last
