"""Reads the GPU packages and the stack's other members that have a fault, as Package records."""

import posixpath
from typing import Dict, List, Optional, Set

from ..binary.binaries import Json
from ..loader.process import Process
from . import integrity
from .builds import Build, gpu_binaries
from .distributions import Distribution
from .linkage import Summary
from .linking import Linker, new_process
from .members import MemberReader
from .stack import Stack, required_name
from .survey import is_extension
from .tools import with_tools

_CONDA_NAMES = {"torch": "pytorch"}


class PackageReader:
    def __init__(self, stack: Stack, arch: Optional[str]) -> None:
        self._stack = stack
        self._started = new_process(stack, arch)
        # With no C library in sight (macOS, musl, a bare venv as a root), the loader is not ours.
        has_glibc = any(self._started.loader.search("libc.so.6"))
        self.can_link = stack.python.system == "windows" or has_glibc
        self._after_import: Dict[str, Process] = {}  # by framework
        self._torch_cuda: Optional[str] = None
        self._vital: Set[str] = set()
        self._conda = _conda_builds(stack)

    def read(self) -> List[Json]:
        stack = self._stack
        members = [
            d for d in stack.distributions if stack.is_known(d.name) or gpu_binaries(stack, d)
        ]
        # Frameworks first, since their companions load into the process that they leave.
        records = {distribution.name: stack.record(distribution.name) for distribution in members}
        members.sort(key=lambda d: "family" not in records[d.name] or "imports" in records[d.name])
        packages = [self._package(distribution) for distribution in members]
        for distribution, package in zip(members, packages):
            if distribution.name != "numpy":
                package["damage"] = integrity.damage(stack, distribution, self._vital)
                package["overlaps"] = integrity.overlaps(stack, distribution)
        if all(record.get("gpu_is_optional", not record) for record in records.values()):
            for package in packages:
                if records[package["name"]].get("serves_the_cpu"):
                    package["required_by"] = stack.user_of(package["name"])
        is_glibc = self.can_link and stack.python.system != "windows"
        reader = MemberReader(stack, self._started, is_glibc, self._after_import.get("torch"))
        for distribution, package in zip(members, packages):
            if _numpy_is_unjudged(package, records[distribution.name]):
                package.update(reader.numpy_fault(distribution))
        faults = reader.faults(set(records))
        return packages + [{**self._plain(stack.by_name[name]), **faults[name]} for name in faults]

    def _plain(self, distribution: Distribution) -> Json:
        requires = distribution.requirements
        return dict(
            self._identity(distribution),
            is_plain=True,
            requires=[line for line in requires if self._stack.is_known(required_name(line))],
            editable=distribution.editable,
            from_index=distribution.from_index(),
        )

    def _conda_build(self, name: str) -> Optional[str]:
        return self._conda.get(_CONDA_NAMES.get(name, name))

    def _identity(self, distribution: Distribution) -> Json:
        name = distribution.name
        conda_build = self._conda_build(name)
        return {
            "name": name,
            "version": distribution.version.partition("+")[0] or None,
            "origin": {"source": posixpath.basename(distribution.info) or distribution.site},
            "location": distribution.site,
            "installer": distribution.installer() or ("conda" if conda_build else None),
            "hides": [f"{other.version} in {other.site}" for other in distribution.hides],
        }

    def _package(self, distribution: Distribution) -> Json:
        name, package = distribution.name, self._identity(distribution)
        if name == "numpy":
            package["direct_source"] = distribution.direct_source()
        elif not self._stack.is_vendor(name):
            conda_build = self._conda_build(name) if package["installer"] == "conda" else None
            package.update(self._details(distribution, conda_build))
        return package

    def _details(self, distribution: Distribution, conda_build: Optional[str]) -> Json:
        stack = self._stack
        stated, requires = distribution.metadata()
        if not stated and distribution.info:
            stack.files.unreadable.setdefault(distribution.info, "its metadata is damaged")
        build = Build(stack, distribution, self._torch_cuda)
        requires += build.unstated_needs()
        in_code = build.facts.get("version", "")  # torch's METADATA leaves its variant out
        version, _, local = (stated or in_code or distribution.version).partition("+")
        details = build.fields(in_code.partition("+")[2] or local or conda_build or "")
        details.update(
            version=version or None,
            requires=[line for line in requires if stack.is_known(required_name(line))],
            shadowed_by=integrity.shadow(stack, distribution),
            built_for_python=integrity.built_for_python(stack, distribution),
            editable=distribution.editable,
            from_index=distribution.from_index(),
        )
        if details["from_index"] is False:
            details["by_name"] = distribution.was_asked_by_name()
            details["direct_source"] = distribution.direct_source()
        if distribution.name == "torch":
            self._torch_cuda = details.get("built_with_cuda")
        self._vital.update(build.main)
        is_replaced = stack.record(distribution.name).get("replaced_by") in stack.by_name
        if self.can_link and not details["built_for_python"] and not is_replaced:
            details.update(
                self._link(distribution, build, details, list(map(required_name, requires)))
            )
        return details

    def _link(
        self, distribution: Distribution, build: Build, details: Json, requires: List[str]
    ) -> Json:
        stack, record = self._stack, self._stack.record(distribution.name)
        plugs_into = (details["built_for"] or {}).get("framework", record.get("companion_of", ""))
        hosts: List[str] = [plugs_into or "", *requires]
        hosts = [record.get("imports", "")] if "family" in record else hosts
        start = next(filter(None, map(self._after_import.get, hosts)), self._started)
        linker = Linker(stack, distribution, build.facts, requires, start)
        if "steps" in record:
            linker.follow_steps(bool(details["has_cuda"]))
        else:
            linker.open_own(build.main, build.lazy)
        for path in () if record else build.main[:1]:
            linker.open_named(path)
        process = linker.process
        if "family" in record:
            self._after_import.setdefault(record["family"], process.fork())
        if "steps" in record:
            linker.open_cudnn_parts()
        self._vital.update(linker.opened)
        self._vital.update(
            u.answer.real if u.answer else u.name for u in process.uses if u.stage != "lazy"
        )
        linkage = Summary(stack, process, linker.opted_in).linkage()
        lacking = [m["name"] for m in linkage["missing"] if m["stage"] != "lazy"]
        if details["has_cuda"] or "family" not in record:  # a CPU build compiles no kernels
            linkage["missing"] = with_tools(stack, distribution, process, linkage["missing"])
        return {
            "linkage": linkage,
            "foreign_damage": integrity.foreign_damage(stack, process),
            "is_traced": bool(lacking)
            and not details["code"]
            and self._imports(distribution, build),
        }

    def _imports(self, distribution: Distribution, build: Build) -> bool:
        """Whether its main binary is an extension that it cannot do without."""
        extensions = list(filter(is_extension, build.main))
        if not extensions:
            return False
        from .reach import is_vital

        return is_vital(self._stack, distribution, extensions)


def _numpy_is_unjudged(package: Json, record: Json) -> bool:
    """A framework's record says which binary to read; Numba's is about its GPU part alone."""
    has_no_say = "family" not in record or "serves_the_cpu" in record
    uses_numpy = "numpy" in map(required_name, package.get("requires", ()))
    return has_no_say and uses_numpy and not package.get("numpy_abi")


def _conda_builds(stack: Stack) -> Dict[str, str]:
    """Conda's build string for each package name."""
    entries = stack.files.names(posixpath.join(stack.python.prefix, "conda-meta"))
    parts = (entry[: -len(".json")].rsplit("-", 2) for entry in entries if entry.endswith(".json"))
    return {part[0]: part[2] for part in parts if len(part) == 3}
