"""An extension that came as a ready-made wheel, and that an installer cannot build again."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.knowledge.successors import is_last_release
from cudawhy.model.action import Fix, InstallTorch, Remove
from cudawhy.model.package import Package
from cudawhy.model.versions import release
from cudawhy.plan.simulate.installs import oldest_torch_of
from cudawhy.plan.validated import is_nameable


def without_source(package: Package, framework: Package | None) -> str:
    if is_last_release(package.name, package.version):
        return f"{package.label} is the last release, and has no source distribution to rebuild."
    made_for = framework.label if framework and framework.version else "your torch"
    return (
        f"{package.name} came as a wheel, and has no known source distribution to rebuild. "
        f"Install a release of it for {made_for}, if there is one: "
        "`cudawhy fix --verify` tries them."
    )


def choices_without_source(package: Package, framework: Package | None) -> Iterator[Fix]:
    if not is_nameable(package):
        return
    start, ways = without_source(package, framework), list(_other_ways(package, framework))
    if is_last_release(package.name, package.version):
        yield ways[0]._replace(say=f"{start} {ways[0].say}")
        yield from ways[1:]
    else:
        yield from (Fix(start), *ways)


def _other_ways(package: Package, framework: Package | None) -> Iterator[Fix]:
    oldest = oldest_torch_of(package)
    is_torch = framework and framework.name == "torch"
    if framework and is_torch and oldest[1:] and oldest < release(framework.version or "")[:2]:
        minor = "{}.{}".format(*oldest)
        say = f"Go back to torch {minor}, the oldest that it accepts."
        yield Fix(say, (InstallTorch(f"=={minor}.*"),))
    yield Fix(f"Uninstall {package.name}, if you can do without it.", (Remove((package.name,)),))
    yield Fix("Compile it from a checkout of its repository.")
