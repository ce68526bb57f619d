"""Compiled extensions that no index can replace: they must be built again."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from cudawhy.formats.requirement import satisfies
from cudawhy.knowledge import catalogue
from cudawhy.knowledge.messages import published_as_source
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.action import Rebuild
from cudawhy.model.package import PROGRAM, Package
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.plan.draft import Draft
from cudawhy.plan.fit import Setting, serves
from cudawhy.plan.search import family
from cudawhy.plan.simulate.installs import gets_its_own_back, outlives_upgrade
from cudawhy.rules.subjects import framework_name, framework_of, needs_of


def is_compiled_against(package: Package) -> bool:
    """Unlike a package that only calls its framework from Python."""
    is_listed = package.name in ("vllm", "flash-attn")
    return bool(package.built_for or traits_of(package.name).without_cuda or is_listed)


def is_wheel_only(package: Package) -> bool:
    """Whether it came as a wheel from an index where we know of no source to build instead."""
    has_source = package.by_name or package.name in published_as_source()
    return bool(package.from_index) and not has_source


def stranded(
    snapshot: Snapshot, old: Package | None, new: Package, settled: Collection[str]
) -> Iterator[Package]:
    """The extensions, other than `settled`, that the change from `old` to `new` breaks."""
    for package in snapshot.packages:
        framework = framework_name(package) or "torch"
        plugs_in = framework == family(new.name) and is_compiled_against(package)
        if plugs_in and package.name not in settled and _breaks(package, old, new):
            yield package


def _pin_of(extension: Package) -> str | None:
    """The one release of its framework that it accepts."""
    needs = needs_of(extension, framework_name(extension) or "torch")
    return next((need.pin.partition("+")[0] for need in needs if need.pin), None)


def _breaks(extension: Package, old: Package | None, new: Package) -> bool:
    if traits_of(extension.name).picks_by_cuda:
        return not old or old.built_with_cuda != new.built_with_cuda
    if gets_its_own_back(extension, new):
        return False
    pin = _pin_of(extension)
    if not pin and old and outlives_upgrade(extension, old, new):
        return False
    version = (extension.built_for and extension.built_for.version) or pin
    version = version or (old and old.version)
    is_for_cpu = extension.has_cuda is False and not traits_of(extension.name).without_cuda
    cuda = extension.built_with_cuda or (old and old.built_with_cuda)
    abi = old.cxx11_abi if old and extension.cxx11_abi is None else extension.cxx11_abi
    part = 1 if new.built_with_cuda and new.built_with_cuda.major >= 11 else 2
    has_same_cuda = cuda and cuda[:part] == (new.built_with_cuda or cuda)[:part]
    return (
        release(version or "")[:2] != release(new.version or "")[:2]
        or not (is_for_cpu or has_same_cuda)
        or (None not in (abi, new.cxx11_abi) and abi != new.cxx11_abi)
    )


def mend_extensions(draft: Draft) -> Draft:
    """Those that are at fault beside a sound framework, and that the catalogue did not replace."""
    failing = {found.subject for found in draft.errors()}
    faulty = []
    for package in draft.blamed("companion-mismatch", "arch-unsupported", "broken-install"):
        framework = framework_of(package, draft.snapshot)
        is_sound = framework and framework.has_cuda and framework.name not in failing
        # Building the same release again helps only if no release is tied to one framework.
        is_tied = package.from_index is not False and family(package.name) not in (
            None,
            "flash-attn",
        )
        if is_wheel_only(package) and not _has_release_to_try(package, framework):
            continue
        if is_sound and is_compiled_against(package) and not is_tied and package.name != PROGRAM:
            faulty += [package] if _can_have_code(package, draft.setting) else []
    return draft.doing(*map(Rebuild, faulty)) if faulty else draft


def _has_release_to_try(package: Package, framework: Package | None) -> bool:
    """Where its declared range leaves this framework out, an installer can look for another."""
    if not framework or traits_of(package.name).picks_by_cuda:
        return bool(framework)
    needs = needs_of(package, framework.name)
    return not all(satisfies(framework.version or "", n.specifier.partition("+")[0]) for n in needs)


def _can_have_code(package: Package, setting: Setting) -> bool:
    """No compiler gives FlashAttention kernels for a T4."""
    known = catalogue.builds(family(package.name) or "", setting.platform)
    return not known or all(any(serves(b, gpu) for b in known) for gpu in setting.capabilities)
