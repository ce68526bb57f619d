"""Chooses what to trace and how far, and gives the result as the model's records."""

from collections import Counter
from typing import Any, Dict, List, Mapping, Set, Tuple

from ..binary.binaries import Json
from ..python.distributions import Distribution, canonical, numbers
from ..python.rivals import main_package
from ..python.stack import Stack
from .doubts import is_older, seemingly_unmet, with_their_users
from .expired import Expired
from .modules import Modules
from .tracer import Fault, Guide, Tracer

# How many files of one distribution are read for one import. It meets most other packages in its
# first files, so the effort goes where there is a reason to doubt.
_IN_DOUBT = 1500  # it lacks something that it declares, itself or further down
_OLDER = 60  # it seems to have been published before something that it requires
_SHARED = 400  # among the other used members
_NEEDED = 2
_MOST_FILES = 6000


def trace(
    stack: Stack, roles: Mapping[str, str], damaged: Set[str], table: Mapping[str, Any]
) -> Json:
    """`broken` has the model's BrokenImports, and `reached` who imports each distribution first."""
    # Not the working folder, which changes all the time; it is asked only about a fault.
    path = list(stack.python.path if stack.files.root else stack.python.path[1:])
    path += [d.location for d in stack.distributions if d.editable]  # a start-up hook finds these
    versions = {d.name: d.version for d in stack.distributions}
    expired = Expired(dict(versions, python=stack.python.version), table, stack.variables)

    def read() -> Tuple[Json, List[str]]:
        modules = Modules(stack.files, path)
        walk = _Walk(stack, roles, damaged, table, modules, expired)
        return walk.result(), sorted(modules.consulted)

    key = f"imports {path} {stack.python.version} {expired.takes_old_gencode} {sorted(damaged)}"
    traced = stack.binaries.cache.get_tracked(key, read)
    nearby = Modules(stack.files, [] if stack.files.root else stack.python.path[:1])
    return dict(traced, broken=[one for one in traced["broken"] if not _is_in(nearby, one)])


def _is_in(nearby: Modules, broken: Json) -> bool:
    """A folder of data, such as `datasets`, hides no installed package."""
    found = nearby.find(broken["wanted"].partition(".")[0])
    return bool(found and (found.source or found.is_compiled or not broken["provider"]))


class _Walk(Guide):
    def __init__(
        self,
        stack: Stack,
        roles: Mapping[str, str],
        damaged: Set[str],
        table: Mapping[str, Any],
        modules: Modules,
        expired: Expired,
    ) -> None:
        self._stack, self._roles, self._table, self._modules = stack, roles, table, modules
        self._owners = {name: d.name for d in stack.distributions[::-1] for name in d.import_names}
        self._unmet = seemingly_unmet(stack)
        self._doubted = with_their_users(stack, damaged | {asker for asker, _ in self._unmet})
        self._read: Dict[str, int] = Counter()
        self._allowed = self._allowances()
        self._files_left = _MOST_FILES
        self._reached: Dict[str, str] = {}
        self._member = ""
        standard = _standard_modules(stack, table, modules)
        self._tracer = Tracer(modules, expired, standard, self)

    def result(self) -> Json:
        broken = []
        for distribution in sorted(
            self._stack.distributions, key=lambda d: d.name not in self._doubted
        ):
            self._member = distribution.name
            for name in self._entry_points(distribution):
                self._read.pop(distribution.name, None)
                fault = self._tracer.fault_in(name)
                provider = fault and self._stack.by_name.get(self.owner(fault.lack.module))
                # A hook may map an editable package's name to a folder of any name.
                if fault and not (provider and provider.editable and fault.lack.kind == "module"):
                    broken.append(self._record(name, fault))
                    break
        return {"broken": broken, "reached": self._reached}

    def _entry_points(self, distribution: Distribution) -> List[str]:
        """The module that people import, then those that a lazy package loads for its main job."""
        name, record = distribution.name, self._stack.record(distribution.name)
        if self._roles.get(name) != "used" or name in self._table["not_imported"]["rows"]:
            return []
        main = record.get("module") or (main_package(distribution) or "").replace("/", ".")
        first = [main] if main in distribution.import_names else []
        row = self._table["main_modules"]["rows"].get(name, {})
        later = row.get("modules", []) if row.get("with", name) in self._stack.by_name else []
        return [*first, *later]

    def owner(self, module: str) -> str:
        top = module.partition(".")[0]
        return self._owners.get(top) or self._owners.get(".".join(module.split(".")[:2]), "")

    def has_room(self, module: str) -> bool:
        owner = self.owner(module)
        is_allowed = self._read[owner] < self._allowed.get(owner, _NEEDED)
        return bool(owner and self._files_left and is_allowed)

    def reach(self, module: str, reads: bool = True) -> bool:
        owner, has_room = self.owner(module), reads and self.has_room(module)
        self._reached.setdefault(owner, self._member)
        self._read[owner] += has_room
        self._files_left -= has_room
        return has_room

    def is_unmet(self, asker: str, provider: str) -> bool:
        return (self.owner(asker), self.owner(provider)) in self._unmet

    def is_declared(self, module: str) -> bool:
        absent = (name for _, name in self._unmet if name not in self._stack.by_name)
        return bool(self.owner(module)) or any(canonical(module) in name for name in absent)

    def _allowances(self) -> Dict[str, int]:
        stack = self._stack
        used = [name for name, role in self._roles.items() if role == "used"]
        # NumPy and the frameworks are large, and declare what they need.
        members = [name for name in used if name != "numpy" and "family" not in stack.record(name)]
        allowed = dict.fromkeys(members, max(_NEEDED, _SHARED // max(len(members), 6)))
        allowed.update((name, _OLDER) for name in members if is_older(stack, name))
        return dict(allowed, **dict.fromkeys(self._doubted, _IN_DOUBT))

    def _record(self, imported: str, fault: Fault) -> Json:
        lack, source = fault.lack, fault.asker.source
        asker = self.owner(fault.asker.name)
        return {
            "member": self._member,
            "module": imported,
            "asker": asker,
            "provider": self.owner(lack.module),
            "kind": lack.kind,
            "wanted": lack.wanted,
            "place": f"{source.replace(self._stack.by_name[asker].location + '/', '')}:{lack.line}",
        }


def _standard_modules(stack: Stack, table: Mapping[str, Any], modules: Modules) -> Set[str]:
    rows, python = table["standard_modules"], numbers(stack.python.version)
    kept = (names for gone, names in rows["gone"].items() if python < numbers(gone))
    names = set(" ".join((rows["names"], *kept)).split())
    # setuptools lends its copy through a start-up hook.
    return names | {"distutils"} if modules.find("_distutils_hack") else names
