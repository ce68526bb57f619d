"""An extension that came as a ready-made wheel, and that an installer cannot build again."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import clauses
from cudawhy.model.action import Fix, InstallTorch, Remove
from cudawhy.model.package import Package
from cudawhy.model.versions import release
from cudawhy.plan.validated import is_nameable
from cudawhy.rules.subjects import needs_of


def without_source(package: Package, framework: Package | None) -> str:
    made_for = framework.label if framework and framework.version else "your torch"
    return (
        f"{package.name} came as a wheel, and has no known source distribution to rebuild. "
        f"Install a release of it for {made_for}, if there is one: "
        "`cudawhy fix --verify` tries them."
    )


def choices_without_source(package: Package, framework: Package | None) -> Iterator[Fix]:
    if not is_nameable(package):
        return
    yield Fix(without_source(package, framework))
    if own := _release_it_was_for(package, framework):
        say = f"Go back to torch {own}, the oldest that {package.label} accepts."
        yield Fix(say, (InstallTorch(f"=={own}.*"),))
    yield Fix(f"Uninstall {package.name}, if you can do without it.", (Remove((package.name,)),))
    yield Fix("Compile it from a checkout of its repository.")


def _release_it_was_for(package: Package, framework: Package | None) -> str:
    """A compiled extension's lower bound is, as a rule, the release that it was built against."""
    if not framework or framework.name != "torch":
        return ""
    bounds = (pair for need in needs_of(package, "torch") for pair in clauses(need.specifier))
    floor = max((release(v)[:2] for sign, v in bounds if sign[0] in "=>~"), default=())
    is_older = len(floor) == 2 and floor < release(framework.version or "")[:2]
    return "{}.{}".format(*floor) if is_older else ""
