"""The libraries of the CUDA stack: what a file's name says, and which wheel provides it."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from cudawhy.knowledge.tables import table
from cudawhy.model.versions import CudaVersion, release

# Wheel repair tools put a hash in a copy's name, after a dash (auditwheel) or a dot (torchvision).
_LINUX_NAME = r"lib(.+?)(?:\.alt)?(?:[-.][0-9a-f]{8})*\.so((?:\.\d{1,9})*)"
_WINDOWS_NAME = r"(.+?)(?:64)?(?:_(\d{1,4})(?:_0|(?:\.\d+)+)?)?(?:\.alt)?(?:[-.][0-9a-f]{8,})?\.dll"
_DRIVER_STEMS = ("cuda", "cudadebugger", "nvcuvid", "nvoptix", "dxcore")
_DRIVER_DLLS = ("nvcuda", "nvml", "nvcuvid", "nvencodeapi", "nvapi", "nvoptix")
_NOT_THE_DRIVER = ("nvidia-container", "nvidia-container-go")
TOOL_WHEELS = ("nvidia-cuda-nvcc", "nvidia-nvvm")  # how the names with ptxas and libdevice begin
_LAST_FULL_NUMBER = (10, 0)  # up to CUDA 10.0, every library had the toolkit's major and minor


class CudaLibrary(NamedTuple):
    key: str  # such as "cudnn"; all of cuDNN's parts share it
    title: str  # such as "cuDNN"


class _Name(NamedTuple):
    stem: str  # lower case, such as "cudnn_ops"
    number: tuple[int, ...]  # major and perhaps minor; empty for libcudart.so
    is_dll: bool


def library_of(file_name: str) -> CudaLibrary | None:
    """The library behind a soname, a DLL name or a path; None for the driver's and for others."""
    name = _parse(file_name)
    key = _key_of(name.stem) if name else None
    return CudaLibrary(key, _rows()[key]["title"]) if key else None


def is_driver_library(file_name: str) -> bool:
    """Whether it comes with the driver, so that no wheel and no toolkit can provide it."""
    name = _parse(file_name)
    if name is None or name.stem in _NOT_THE_DRIVER:
        return False
    if name.is_dll:
        return name.stem in _DRIVER_DLLS
    return name.stem in _DRIVER_STEMS or name.stem.startswith("nvidia-")


def cuda_majors_of(file_name: str) -> tuple[int, ...]:
    """The CUDA majors that have a library of this name; empty when the name does not tell."""
    name, row = _look_up(file_name)
    if not name.number:
        return ()
    if row.get("numbered") == "like-cuda" or cuda_release_of(file_name):
        return name.number[:1]
    return tuple(row.get("cuda", {}).get(str(name.number[0]), ()))


def cuda_release_of(file_name: str) -> CudaVersion | None:
    """The one CUDA release that has this name. libcudart.so.11.0 is in every 11.x, so None."""
    name, row = _look_up(file_name)
    if len(name.number) < 2 or "numbered" not in row:
        return None
    exact = (
        name.number <= _LAST_FULL_NUMBER
        or name.stem == "nvrtc-builtins"
        or (name.stem in ("cudart", "nvrtc", "cupti") and name.number[0] == 10)
        or (name.stem == "nvrtc" and name.number < (11, 2))
        or (name.stem == "cupti" and name.number[0] == 11)
    )
    return CudaVersion(*name.number) if exact else None


def series_of(file_name: str) -> tuple[int, ...]:
    """What releases must share to serve this name: the major, and for some names the minor."""
    number = _look_up(file_name)[0].number
    return number if cuda_release_of(file_name) else number[:1]


def distribution_for(file_name: str, cuda: CudaVersion | None) -> str | None:
    """A requirement on PyPI that provides this name, for a program that was built with `cuda`.

    None where PyPI has none, and where several CUDA majors share the name and `cuda` does not
    choose between them.
    """
    name, row = _look_up(file_name)
    majors = cuda_majors_of(file_name)
    if len(majors) == 1 and (cuda is None or cuda.major != majors[0]):
        cuda = CudaVersion(majors[0], 0)
    if cuda is None or not name.number or (name.stem == "nvrtc-builtins" and not name.number[1:]):
        return None
    if name.is_dll and row.get("wheels_lack_dll"):
        return None
    number = ".".join(map(str, name.number))
    providers = row.get("pypi", {})
    by_major = providers.get(number) or providers.get(str(name.number[0]), {})
    requirement: str | None = by_major.get(str(cuda.major))
    return requirement and requirement.format(cuda=cuda, release=number)


def _rows() -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = table("libraries")["libraries"]
    return rows


@cache
def _keys_by_stem() -> dict[str, str]:
    return {stem: key for key, row in _rows().items() for stem in row["stems"]}


def _key_of(stem: str) -> str | None:
    keys = _keys_by_stem()
    return keys.get(stem) or keys.get(stem.partition("_")[0] + "_*")


def _look_up(file_name: str) -> tuple[_Name, dict[str, Any]]:
    name = _parse(file_name)
    key = _key_of(name.stem) if name else None
    return (name, _rows()[key]) if name and key else (_Name("", (), False), {})


@lru_cache(maxsize=1024)
def _parse(file_name: str) -> _Name | None:
    base = file_name.replace("\\", "/").rpartition("/")[2].lower()
    if len(base) > 255:
        return None
    if base.endswith(".dll"):
        found = re.fullmatch(_WINDOWS_NAME, base)
        return found and _Name(found[1], _windows_number(found[2]), True)
    found = re.fullmatch(_LINUX_NAME, base)
    return found and _Name(found[1], release(found[2][1:])[:2], False)


def _windows_number(digits: str | None) -> tuple[int, ...]:
    """Windows runs major and minor together: 92 is 9.2 and 110 is 11.0, but 12 is 12."""
    if not digits or len(digits) == 4:  # CUPTI is numbered by year
        return ()
    return (int(digits),) if int(digits) < 40 else divmod(int(digits), 10)


def wheel_folder(requirement: str, is_windows: bool) -> tuple[str, ...]:
    """Where under site-packages one of NVIDIA's wheels puts its libraries."""
    name = re.split(r"[<>=]", requirement)[0]
    last = "bin" if is_windows else "lib"
    if name.startswith("tensorrt"):
        return ("tensorrt_libs",)
    if name.startswith("cutensor"):
        return "cutensor", last
    own = re.fullmatch(r"nvidia-(.+)-cu\d+", name)
    if own:
        return "nvidia", own[1].replace("-", "_"), last
    # From CUDA 13, the toolkit's wheels have no suffix and share one folder.
    return ("nvidia", "cu13", "bin", "x86_64") if is_windows else ("nvidia", "cu13", "lib")
