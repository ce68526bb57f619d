"""A compiled extension that no index can replace must be built again."""

from __future__ import annotations

from cudawhy.formats.requirement import satisfies
from cudawhy.knowledge.catalogue import family_of
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.action import Fix, Install, Rebuild, SetVariable
from cudawhy.model.machine import USUAL
from cudawhy.model.package import Package
from cudawhy.plan.mend.extensions import is_wheel_only
from cudawhy.plan.validated import is_nameable
from cudawhy.remedy.situation import Situation
from cudawhy.remedy.wheel_only import without_source
from cudawhy.rules.subjects import framework_name, framework_of, needs_of


def rebuild_fix(package: Package, situation: Situation, *, is_step: bool = False) -> Fix:
    """A plan's own words offer the wheel, so its step says only why it is needed."""
    if not is_nameable(package):
        return Fix("Rebuild the other extensions that the findings name.")
    framework = framework_of(package, situation.snapshot)
    other_release = framework and _other_release(package, framework)
    if other_release:
        return other_release
    if is_wheel_only(package):
        return Fix(without_source(package, framework))
    needs_nvcc = package.has_cuda is not False or traits_of(package.name).without_cuda
    cuda = framework and framework.built_with_cuda
    tools = f" with nvcc {cuda.major}.x" if cuda and needs_nvcc else ""
    gpus = situation.snapshot.machine.gpus or ()
    capabilities = sorted(
        {gpu.capability for gpu in gpus if gpu.capability and gpu.origin != USUAL}
    )
    variables = []
    if needs_nvcc and capabilities and framework_name(package) in ("torch", None):
        variables.append(SetVariable("TORCH_CUDA_ARCH_LIST", ";".join(map(str, capabilities))))
    if package.has_cuda is False and needs_nvcc:
        variables.append(SetVariable("FORCE_CUDA", "1"))
    made_for = framework.label if framework and framework.version else "your torch"
    say = (
        f"Install the wheel of {package.name} that was built for {made_for}, "
        f"or rebuild it from source{tools}."
    )
    if is_step:
        say = f"{package.name} will not work with {made_for} until you rebuild it{tools}."
    return Fix(say, (*variables, Rebuild(package)))


def _other_release(package: Package, framework: Package) -> Fix | None:
    """Where building the same release again would not help."""
    is_published = (package.from_index or package.by_name) and not family_of(package.name)
    has_versions = framework.version and package.version and is_nameable(framework)
    if not is_published or not has_versions or traits_of(package.name).one_for_each_torch:
        return None
    held = f"{framework.name}=={framework.version}"
    if traits_of(package.name).picks_by_cuda:
        return Fix(
            f"{package.name} ships a library for each CUDA that it knows. If `cudawhy check` "
            f"finds none for {framework.label} and this GPU, try a later release.",
            (Install((f"{package.name}>{package.version}", held)),),
        )
    needs = needs_of(package, framework.name)
    if all(satisfies(framework.version or "", need.specifier.partition("+")[0]) for need in needs):
        return None
    return Fix(
        f"This release of {package.name} is not for {framework.label}. Let the installer "
        "look for one that is, and confirm with `cudawhy check`.",
        (Install((package.name, held)),),
    )
