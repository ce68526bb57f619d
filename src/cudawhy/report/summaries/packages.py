"""The summaries of problems with installed packages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from cudawhy.knowledge.libraries import library_of
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.details.packages import (
    BuiltForAnother,
    CpuBuild,
    Damaged,
    DriverTooOld,
    Elsewhere,
    MemoryUse,
    MissingLibraries,
    NoCodeFor,
    NoWheel,
    NumpyClash,
    Overwritten,
    PartLacksCode,
    WrongCopy,
    WrongLibrary,
)
from cudawhy.model.package import PROGRAM
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.model.words import listed

_NO_CODE = {
    "jetson-code-uncertain": "{package} may not run on the {gpu}: it has only code for 8.0 or 8.6.",
    "ptx-compiling-disabled": (
        "{package} has only PTX for the {gpu}, and compiling it is switched off."
    ),
    "runs-through-ptx": "{package} has only PTX for the {gpu}, which the driver compiles first.",
    "compiler-needs-newer-gpu": "{name}, and with it torch.compile, does not support the {gpu}.",
}
_FFMPEG = {
    "ffmpeg": "the ffmpeg program, with which it reads audio files",
    "libavcodec": "FFmpeg's shared libraries, in a release that it supports",
}


def _no_code(code: str, detail: NoCodeFor, snapshot: Snapshot) -> str:
    package = detail.package
    template = _NO_CODE.get(code, "{package} has no code for the {gpu}.")
    if code == "runs-through-ptx" and traits_of(package.name).family:
        template += (
            " That can take many minutes, and kernels that it generates itself may still fail."
        )
    return template.format(package=package.label, name=package.name, gpu=detail.gpu.label)


def _part(code: str, detail: PartLacksCode, snapshot: Snapshot) -> str:
    name, gpu = detail.package.name, detail.gpu.label
    if detail.files:
        return (
            f"Some features of {name} will fail on the {gpu}: "
            f"no code in {listed(detail.files, most=2)}."
        )
    effect = ": convolutions fail" if code == "cudnn-lacks-gpu" else ""
    return f"{detail.library}, which {name} loads, has no code for the {gpu}{effect}."


def _driver(code: str, detail: DriverTooOld, snapshot: Snapshot) -> str:
    package, driver, toolkit = detail.package, detail.driver, snapshot.toolchain.toolkit
    if detail.ptx_for:
        rare = " That matters only if a kernel without machine code for it is used."
        return (
            f"The driver cannot compile the PTX that {package.label} has for the "
            f"{detail.ptx_for.label}.{rare * detail.has_machine_code}"
        )
    if code == "ptx-newer-than-driver" and toolkit:
        return f"The driver cannot compile the PTX that Numba makes with CUDA {toolkit.version}."
    who = (
        f"Driver {driver.version}"
        if driver.version
        else f"The driver, which is for CUDA {driver.cuda_max},"
    )
    return f"{who} is too old for {package.label}."


def _cpu_build(code: str, detail: CpuBuild, snapshot: Snapshot) -> str:
    package = detail.package
    if code == "no-windows-gpu-build":
        return f"{package.label} has no GPU support on native Windows."
    if package.variant and package.variant.startswith(("rocm", "xpu")):
        maker = "AMD" if package.variant.startswith("rocm") else "Intel"
        return f"{package.label} was built for {maker} GPUs, not for CUDA."
    if detail.family == "jax":
        return "JAX has no CUDA plugin, so it runs on the CPU."
    return f"{package.label} was built without CUDA."


def _companion(code: str, detail: BuiltForAnother, snapshot: Snapshot) -> str:
    package, framework = detail.package, detail.framework
    own = "an extension" if package.name == PROGRAM else package.label
    installed = framework.label if framework.version else "the installed one"
    if detail.wanted:
        return f"{own} is for {framework.name} {detail.wanted}, not for {installed}."
    return {
        "companion-without-framework": f"{own} needs {framework.name}, which is not installed.",
        "companion-without-cuda": (
            f"{own} was built without CUDA, so its operators fail on GPU tensors."
        ),
        "companion-needs-cuda": (
            f"{own} is a CUDA build, and does not load beside {framework.label}."
        ),
        "companion-cuda-differs": (
            f"{own} is for {package.cuda_text}, but {framework.name} uses {framework.cuda_text}."
        ),
        "companion-cxx-abi-differs": (
            f"{own} and {framework.label} were built with different C++ ABIs."
        ),
    }.get(code, f"{own} was built for another {framework.name} than {installed}.")


def _missing(code: str, detail: MissingLibraries, snapshot: Snapshot) -> str:
    package, names = detail.package, listed((one.name for one in detail.libraries), most=16)
    if code == "library-needs-preload":
        if traits_of(package.name).family != "onnxruntime":
            return f"{package.label} finds {names} only if torch is imported first."
        return f"{package.label} finds {names} only after a preload; without it, it uses the CPU."
    names = _FFMPEG.get(names, names)
    is_vital = any(library.stage != "lazy" for library in detail.libraries)
    return f"{'' if is_vital else 'Some features of '}{package.label} cannot find {names}."


def _wrong(code: str, detail: WrongLibrary, snapshot: Snapshot) -> str:
    label, known, winner = detail.package.label, library_of(detail.name), detail.winner
    if code in ("glibc-too-old", "libstdcxx-too-old"):
        library = (
            "glibc" if code == "glibc-too-old" else detail.name.partition(".so")[0] or "libstdc++"
        )
        return f"{label} needs a newer {library} than it gets ({detail.wanted})."
    if detail.better:
        return f"{label} gets the wrong copy of {detail.name}, which hides a good one."
    if known and winner and winner.version:
        wanted = f": it needs {detail.wanted}" if release(detail.wanted) else " for it"
        return f"{label} gets {known.title} {winner.version}, which is the wrong version{wanted}."
    title = known.title if known else detail.name or "a CUDA library"
    return (
        f"{label} gets a copy of {title} that lacks {detail.wanted}, so it is of another version."
    )


def _numpy(code: str, detail: NumpyClash, snapshot: Snapshot) -> str:
    label = "a compiled module" if detail.package.name == PROGRAM else detail.package.label
    user = detail.package.numpy_user
    if code == "built-for-newer-numpy":
        least = detail.package.least_numpy
        return (
            f"{label} was built for NumPy {least} or later and fails with {detail.numpy.version}."
        )
    if code == "built-for-numpy-1" and user and not user.vital:
        return (
            f"A part of {label} was built for NumPy 1, and may fail or give wrong results "
            f"with NumPy {detail.numpy.version}."
        )
    if code == "built-for-numpy-1":
        return f"{label} was built for NumPy 1 and fails with NumPy {detail.numpy.version}."
    return f"{label} does not support NumPy {detail.numpy.version}."


def _damaged(code: str, detail: Damaged, snapshot: Snapshot) -> str:
    if detail.is_foreign:
        return f"{detail.package.label} loads a damaged library that no Python package owns."
    shown = (p if p.endswith("/__init__.py") else p.rpartition("/")[2] for p in detail.files)
    names = listed(shown, most=2)
    lacks = "it lacks " * (code == "file-missing")
    return f"The installation of {detail.package.label} is damaged: {lacks}{names}."


def _overwritten(code: str, detail: Overwritten, snapshot: Snapshot) -> str:
    if not detail.is_settled:
        return f"{detail.winner.label} and {detail.loser.label} own the same files."
    loads = " It still loads; training on several GPUs may fail." * detail.still_loads
    return f"{detail.winner.name} has overwritten files of {detail.loser.name}.{loads}"


def _wrong_copy(code: str, detail: WrongCopy, snapshot: Snapshot) -> str:
    first, names = detail.packages[0], listed((p.name for p in detail.packages), most=3)
    python = snapshot.interpreter.version if snapshot.interpreter else ""
    return {
        "module-shadowed": f"A local file hides {first.label}: `import` finds it first.",
        "built-for-other-python": (
            f"Python {python} finds the {names} of Python {first.built_for_python}."
        ),
        "pip-serves-other-python": (
            f"`pip` installed {names} for another Python than the one that you run."
        ),
    }.get(
        code, f"{first.label} from {detail.way or 'another folder'} hides this environment's own."
    )


def _no_wheel(code: str, detail: NoWheel, snapshot: Snapshot) -> str:
    return (
        f"{detail.package.label} has no wheel for Python {detail.python} on "
        f"{snapshot.machine.platform}."
    )


def _memory(code: str, detail: MemoryUse, snapshot: Snapshot) -> str:
    whole = f"the GPU's {_size(detail.total)}" if detail.total else "the GPU's memory"
    if code == "gpu-memory-held" and detail.holders:
        first = detail.holders[0]
        others = f", and {len(detail.holders) - 1} more hold some" if detail.holders[1:] else ""
        return (
            f"The GPU is out of memory because {first.label} holds {_size(first.memory_mib or 0)} "
            f"of {whole}{others}."
        )
    if code == "gpu-memory-held":
        return f"The GPU is out of memory because other processes hold most of {whole}."
    asked = f" It asked for {_size(detail.requested)} more" if detail.requested else ""
    free = f", with {_size(detail.free)} free" if asked and detail.free is not None else ""
    limit = whole.removesuffix(" memory") if detail.total else "is free"
    request = f"{asked}{free}." if asked else ""
    return f"The program ran out of GPU memory: it needs more than {limit}.{request}"


def _elsewhere(code: str, detail: Elsewhere, snapshot: Snapshot) -> str:
    return f"{detail.cleared}, so the code that fails is an extension's, or another interpreter's."


def _size(mib: int) -> str:
    return f"{mib / 1024:.1f} GiB" if mib >= 1024 else f"{mib} MiB"


SUMMARIES: Mapping[type, Callable[[str, Any, Snapshot], str]] = {
    NoCodeFor: _no_code,
    PartLacksCode: _part,
    DriverTooOld: _driver,
    CpuBuild: _cpu_build,
    BuiltForAnother: _companion,
    MissingLibraries: _missing,
    WrongLibrary: _wrong,
    NumpyClash: _numpy,
    Damaged: _damaged,
    Overwritten: _overwritten,
    WrongCopy: _wrong_copy,
    NoWheel: _no_wheel,
    MemoryUse: _memory,
    Elsewhere: _elsewhere,
}
