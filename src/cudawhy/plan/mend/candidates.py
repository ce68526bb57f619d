"""For one framework and its companions, the sets of builds worth trying, smallest change first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudawhy.formats.requirement import satisfies
from cudawhy.knowledge import catalogue
from cudawhy.model.build import Build
from cudawhy.model.package import Package
from cudawhy.model.versions import CudaVersion
from cudawhy.plan import pins
from cudawhy.plan.draft import Draft
from cudawhy.plan.fit import CUDNN, compiles, fits, matches_toolkit, needs_of, uses_gpu
from cudawhy.plan.mend.numpy import numpy_1_for
from cudawhy.plan.mend.ranges import all_needs
from cudawhy.plan.ranking import drawbacks
from cudawhy.plan.search import Choice, Options, Search, clash, family, nearest_first

KEPT = "installed"  # the `source` of a Build that stands for what is there
COMPANIONS = ("torchvision", "torchaudio", "vllm", "xformers", "flash-attn")
_HAVE_VARIANTS = ("torchvision", "torchaudio")
_NEEDS_OTHER_BUILD = (
    "arch-unsupported",
    "driver-too-old",
    "cpu-only-build",
    "glibc-too-old",
    "built-for-other-python",
)


def members(draft: Draft, name: str) -> list[Package]:
    """A family's distributions, the one that speaks for it first."""
    found = [package for package in draft.snapshot.packages if family(package.name) == name]
    return sorted(found, key=lambda p: (p.name != "jax", not p.has_cuda))


def as_kept(draft: Draft, name: str) -> Build | None:
    installed = members(draft, name)
    if not installed:
        return None
    package = installed[0]
    row = draft.row_of(package)
    has_cuda = {p.has_cuda for p in installed}
    cuda = next((p.built_with_cuda for p in installed if p.built_with_cuda), None)
    own = tuple(map(str, all_needs(installed)))
    if package.built_for and package.built_for.version and "torch" not in needs_of(own):
        own += (f"torch=={package.built_for.version.partition('+')[0]}",)
    return Build(
        package.name,
        package.version or "",
        "cpu" if False in has_cuda and True not in has_cuda else package.variant,
        draft.setting.platform,
        cuda,
        (),
        (),
        KEPT,
        False,
        requires=(*own, *(row.requires if row and package.from_index is not False else ())),
        cxx11_abi=package.cxx11_abi,
    )


def unfit_families(draft: Draft) -> set[str]:
    """Those whose installed build cannot stay, whatever else changes."""
    blamed = draft.blamed(*_NEEDS_OTHER_BUILD)
    if draft.setting.machines[0].gpus == () and not draft.setting.machines[0].driver:
        blamed = [package for package in blamed if package.has_cuda is not False]
    for cudnn in [package for package in blamed if package.name.startswith(CUDNN)]:
        packages = draft.snapshot.packages
        blamed += [p for p in packages if any(n.name == cudnn.name for n in all_needs([p], True))]
    blamed += [p for p in draft.blamed("companion-mismatch") if family(p.name) == "jax"]
    blamed += [] if numpy_1_for(draft) else draft.blamed("built-for-numpy-1")
    blamed += [p for p in draft.blamed("library-not-installed") if _other_has_them(draft, p)]
    names = (*(family(package.name) for package in blamed), *draft.suspected)
    return {name for name in names if name and name != "cudnn"}


def _toolkit(draft: Draft) -> CudaVersion | None:
    toolkit = draft.snapshot.toolchain.toolkit
    return toolkit.version if toolkit else None


def _other_has_them(draft: Draft, package: Package) -> bool:
    """Whether another build can use the CUDA that is there, where this one would need a second."""
    row, setting = draft.row_of(package), draft.setting._replace(toolkit=_toolkit(draft))
    siblings = catalogue.builds(family(package.name) or "", setting.platform)
    if row and row.extras and draft.collides(row):
        return any(b.extras and fits(b, draft.setting) and not draft.collides(b) for b in siblings)
    if not row or not row.system_libraries or matches_toolkit(row, setting):
        return False
    return any(b.version == row.version and uses_gpu(b) and fits(b, setting) for b in siblings)


def _is_the_indexes_own(package: Package) -> bool:
    """Then installing the catalogue's build of that name would change nothing."""
    is_other = package.installer in ("conda", "system") or package.built_for_python
    is_known = package.has_cuda is not None and package.name != "jax"
    return is_known and package.from_index is not False and not is_other


class Candidates(NamedTuple):
    draft: Draft
    unfit: set[str]
    kept: dict[str, Build]  # of every family that is installed
    may_collide: bool = False  # with another framework's cuDNN, as a last resort

    @classmethod
    def of(cls, draft: Draft) -> Candidates:
        names = dict.fromkeys(family(package.name) for package in draft.snapshot.packages)
        kept = {n: build for n in names if n and n != "cudnn" and (build := as_kept(draft, n))}
        return cls(draft, unfit_families(draft), kept)

    def choices(self, families: Sequence[str]) -> Iterator[Choice]:
        mismatched = {family(p.name) for p in self.draft.blamed("companion-mismatch")}

        def options(name: str) -> Options | None:
            is_absent = name not in self.kept and self.draft.snapshot.packages_complete
            return self._options(name) if name in families or is_absent else None

        def agree(one: Build, other: Build) -> bool:
            if one.source == other.source == KEPT:
                pair = {family(one.name), family(other.name)}
                return "torch" not in pair or not pair & mismatched
            # A companion of unknown variant was most likely installed with the torch that goes.
            unknown = (b for b in (one, other) if b.source == KEPT and not b.built_with_cuda)
            if any(b.name in _HAVE_VARIANTS for b in unknown) and "torch" in (one.name, other.name):
                return False
            return uses_gpu(one) == uses_gpu(other) and not clash(one, other)

        return Search(options, self._preference, agree).choices(families)

    def _options(self, name: str) -> Options:
        draft, kept = self.draft, self.kept.get(name)
        package = next(iter(members(draft, name)), None)
        staying = [(kept,)] if kept and name not in self.unfit else []
        # What the catalogue does not know may be a nightly or a vendor's: it moves only if it must.
        is_foreign = package and name == "torch" and not draft.row_of(package)
        if (package and package.editable) or (staying and is_foreign):
            return staying
        # A CPU companion may follow a CPU framework that stays. Nothing else goes to the CPU.
        is_cpu_pair = name in COMPANIONS and kept and not uses_gpu(kept)
        takes_numpy_1 = bool(numpy_1_for(draft)) or not pins.can_get_numpy_2(draft.setting.python)
        same = draft.row_of(package) if package and _is_the_indexes_own(package) else None
        usable = [
            build
            for build in catalogue.builds(name, draft.setting.platform)
            if (uses_gpu(build) or is_cpu_pair)
            and (build.numpy_abi != 1 or takes_numpy_1)
            and build is not same
            and not compiles(build)
            and (build.built_with_cuda or ()) >= (draft.setting.least_cuda or ())
            and (name != "torch" or satisfies(build.version, draft.setting.torch_range))
            and fits(build, draft.setting)
            and (self.may_collide or not draft.collides(build))
        ]
        return [*staying, *nearest_first(usable, kept.version if kept else None)]

    def _leaves_its_cuda(self, build: Build) -> bool:
        """JAX comes for two CUDAs, and a change of CUDA replaces gigabytes of libraries."""
        kept = self.kept.get("jax") if build.name == "jax" else None
        old, new = kept and kept.built_with_cuda, build.built_with_cuda
        return bool(old and new and old.major != new.major)

    def _preference(self, choice: Choice) -> tuple[object, ...]:
        chosen = {family(build.name) for build in choice}
        bystanders = [b for n, b in self.kept.items() if n not in chosen and n not in self.unfit]
        new = tuple(build for build in choice if build.source != KEPT)
        with_toolkit = self.draft.setting._replace(toolkit=_toolkit(self.draft))
        return (
            sum(bool(clash(build, other)) for build in new for other in bystanders),
            sum(bool(b.system_libraries) and not matches_toolkit(b, with_toolkit) for b in new),
            sum(self._leaves_its_cuda(build) for build in new),
            *drawbacks(new, self.draft.setting),
        )
