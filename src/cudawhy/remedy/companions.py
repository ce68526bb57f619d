"""An extension was built for another framework, or for another NumPy."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.knowledge.packages import traits_of
from cudawhy.model.action import Fix, Install, InstallTorch, Remove, Run
from cudawhy.model.details.packages import BuiltForAnother, NumpyClash
from cudawhy.model.package import PROGRAM, Package
from cudawhy.model.problem import Problem
from cudawhy.model.versions import release
from cudawhy.plan.mend.extensions import is_wheel_only
from cudawhy.plan.validated import is_nameable
from cudawhy.remedy.architecture import switch_off
from cudawhy.remedy.cpu_build import for_jetson
from cudawhy.remedy.rebuild import rebuild_fix
from cudawhy.remedy.situation import Remedies, Situation, culprit_of
from cudawhy.remedy.wheel_only import choices_without_source

_RELEASED_WITH_TORCH = ("torchvision", "torchaudio")
_FLASH_ATTN_WHEELS = "https://github.com/Dao-AILab/flash-attention/releases"


def _mismatch(problem: Problem, situation: Situation) -> Iterator[Fix]:
    package, detail = culprit_of(problem, situation), problem.detail
    framework = (
        detail.framework
        if isinstance(detail, BuiltForAnother)
        else situation.snapshot.package("torch")
    )
    if situation.place.is_jetson:
        yield for_jetson(package.name, situation)
        return
    is_replaced = situation.repair and not any(
        p.name == package.name for p in situation.repair.end.rebuilds
    )
    planned = situation.planned(problem)
    if planned and (is_replaced or not situation.is_log):
        yield from planned
    else:
        yield from _unplanned(package, framework, situation)
    if problem.code == "companion-cxx-abi-differs" and framework:
        abi = "the C++11 ABI" if framework.cxx11_abi else "the old C++ ABI"
        yield Fix(
            f"It must be for {abi}: cxx11abi{str(framework.cxx11_abi).upper()} in a wheel's name.",
            joins="and",
        )
    wanted = detail.wanted if isinstance(detail, BuiltForAnother) else ""
    moves_torch = situation.repair and any(
        pick.name == "torch" for pick in situation.repair.end.picks
    )
    if wanted and framework and situation.is_log and not moves_torch:
        yield Fix(f"Install {framework.name} {wanted}, which {package.name} was built for.")
    yield from switch_off(package.name, situation)
    if package.name in ("flash-attn", "xformers", "sageattention") and situation.is_log:
        yield Fix(f"Uninstall {package.name}, which most programs can do without.")


def _unplanned(package: Package, framework: Package | None, situation: Situation) -> Iterator[Fix]:
    made_for = framework.label if framework and framework.version else "your torch"
    if traits_of(package.name).family == "jax":
        say = "Install jax, jaxlib and the CUDA plugin together, in one version."
        yield Fix(say, (Install(("jax[cuda12]",), ("--upgrade",)),) if situation.is_log else ())
    elif not situation.is_log and is_wheel_only(package):
        yield from choices_without_source(package, framework)
    elif not situation.is_log:
        how = f"Rebuild {package.name} against {made_for}, without pip's cache."
        yield Fix(
            how
            if package.from_index is False
            else f"Install the build of {package.name} that was made for {made_for}."
        )
    elif package.name in _RELEASED_WITH_TORCH or (
        # Alone, it would bring the torch that it pins from PyPI, which on Windows has no CUDA.
        package.name == "xformers" and not (framework and framework.version)
    ):
        say = f"Reinstall torch and {package.name} together, from one index."
        yield Fix(say, (InstallTorch(),))
        if not (framework and framework.version):
            yield Fix("Run `cudawhy fix` there, which reads your torch and keeps it if it can.")
    elif package.name == "bitsandbytes":
        yield Fix(
            "Upgrade bitsandbytes: each release brings libraries for a fixed list of CUDA "
            "versions.",
            (Install(("bitsandbytes",), ("--upgrade",)),),
        )
    elif package.name in ("xformers", "vllm", "sglang", "torchcodec", "torchtext", "torchao"):
        held = (
            (f"torch=={framework.version}",)
            if framework and framework.version and is_nameable(framework)
            else ()
        )
        say = f"Install the release of {package.name} that was built for {made_for}."
        yield Fix(say, (Remove((package.name,)), Install((package.name, *held))))
        yield Fix(
            f"Install {package.name} into a fresh environment, and let it choose its own torch."
        )
    elif package.name == PROGRAM:
        yield Fix(
            f"Delete the extension's build folder and rebuild it against {made_for}, "
            "or install its wheel for that torch."
        )
    else:
        yield from _own_wheels(package, framework, made_for)
        yield rebuild_fix(package, situation)


def _own_wheels(package: Package, framework: Package | None, made_for: str) -> Iterator[Fix]:
    """Some makers publish a wheel for each torch, on a page of their own."""
    cuda = framework and framework.cuda_minor_known and framework.built_with_cuda
    version = release(framework.version or "") if framework else ()
    if package.name == "flash-attn":
        named = " (torch{}.{} in its name)".format(*version) if version[1:] else ""
        yield Fix(f"Install the flash-attn wheel for {made_for}{named} from {_FLASH_ATTN_WHEELS}.")
    elif package.name.startswith("mmcv"):
        is_pinned = package.version and is_nameable(package)
        wanted = f"{package.name}=={package.version}" if is_pinned else package.name
        fetch = Run(("mim", "install", wanted), system="")
        say = f"Let mim fetch the {package.name} wheel that was built with CUDA for {made_for}."
        yield Fix(say, (Remove((package.name,)), Install(("openmim",)), fetch))
    elif package.name.startswith(("torch-s", "torch-cluster", "pyg-lib")):
        page = (
            "https://data.pyg.org/whl/torch-{}.{}.0+{}.html".format(*version[:2], cuda.variant)
            if cuda and version[1:]
            else ""
        )
        flags = ("--force-reinstall", "--no-deps", "--no-cache-dir", "-f", page)
        yield Fix(
            f"Install the wheel of {package.name} for {made_for} from https://data.pyg.org/whl.",
            (Install((package.name,), flags),) if page else (),
        )


def _needs_cuda(problem: Problem, situation: Situation) -> Iterator[Fix]:
    install = (InstallTorch(),) if situation.is_log else ()
    yield from situation.planned(problem) or [
        Fix("Install the CUDA build of the framework.", install)
    ]


def _numpy_1(problem: Problem, situation: Situation) -> Iterator[Fix]:
    package = culprit_of(problem, situation)
    pinned = Fix("Install NumPy 1.", (Install(("numpy<2",)),))
    yield from situation.planned(problem) or [pinned]
    name = "the module" if package.name in (PROGRAM, "numpy") else package.name
    yield Fix(f"Upgrade {name} to a release that was built for NumPy 2.")


def _numpy_range(problem: Problem, situation: Situation) -> Iterator[Fix]:
    if isinstance(problem.detail, NumpyClash):
        wanted = problem.detail.requirement
        yield from situation.planned(problem) or [Fix(f"Install {wanted}.", (Install((wanted,)),))]
        return
    numpy = situation.snapshot.package("numpy")
    is_old = numpy and numpy.version and release(numpy.version) < (2,)
    older = Fix("Install NumPy 1, which older packages were built for.", (Install(("numpy<2",)),))
    newer = Fix(
        "Upgrade NumPy to the one that the module was built for.",
        (Install(("numpy",), ("--upgrade",)),),
    )
    yield from (newer,) if is_old else (older, newer)
    yield Fix(
        f"Reinstall {'the module' if problem.subject in (PROGRAM, 'numpy') else problem.subject}, "
        "in a release for your NumPy."
    )


FIXES: Remedies = {
    "companion-version-differs": _mismatch,
    "companion-without-cuda": _mismatch,
    "companion-cuda-differs": _mismatch,
    "companion-cxx-abi-differs": _mismatch,
    "companion-symbol-missing": _mismatch,
    "companion-needs-cuda": _needs_cuda,
    "built-for-numpy-1": _numpy_1,
    "built-for-newer-numpy": _numpy_range,
    "numpy-out-of-range": _numpy_range,
}
