"""An installed distribution, or one that a log, a lock or a plan names."""

import re
from typing import NamedTuple, Optional

from cudawhy.model.evidence import Origin
from cudawhy.model.linkage import GpuCode, Linkage
from cudawhy.model.versions import CudaVersion, Target

# Stands for a program of no package, where a log says that it lacks a library or a symbol.
PROGRAM = "program"


def canonical_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Damage(NamedTuple):
    path: str
    problem: str
    vital: bool = True  # the package cannot work without the file


class Overlap(NamedTuple):
    """Another distribution's RECORD claims the same path with other contents."""

    other: str
    path: str
    winner: Optional[str] = None  # whose file is on the disk


class NumpyUser(NamedTuple):
    """A binary that does not suit the installed NumPy."""

    path: str
    vital: bool = True


class BuiltFor(NamedTuple):
    """The framework that an extension was compiled against."""

    framework: str
    version: Optional[str] = None


class Package(NamedTuple):
    """None always means "not known"."""

    name: str  # canonical
    version: Optional[str]  # without the local part
    origin: Origin
    variant: Optional[str] = None  # cu126, cpu, rocm6.2
    has_cuda: Optional[bool] = None
    built_with_cuda: Optional[CudaVersion] = None
    cuda_minor_known: bool = True  # False: only the major of `built_with_cuda` was readable
    built_with_cudnn: Optional[str] = None
    built_for: Optional[BuiltFor] = None
    cxx11_abi: Optional[bool] = None
    numpy_abi: Optional[int] = None  # 1: built before NumPy 2. 2: works with both.
    declared_targets: tuple[Target, ...] = ()  # what the build says of itself
    code: tuple[GpuCode, ...] = ()
    linkage: Optional[Linkage] = None
    requires: tuple[str, ...] = ()  # PEP 508; only those on the GPU stack
    location: Optional[str] = None  # the folder on sys.path
    installer: Optional[str] = None  # pip, uv, poetry, conda or system
    editable: bool = False
    from_index: Optional[bool] = None  # False: built from source or installed from a file
    damage: tuple[Damage, ...] = ()
    foreign_damage: tuple[Damage, ...] = ()  # in libraries that it loads and no package owns
    overlaps: tuple[Overlap, ...] = ()
    shadowed_by: Optional[str] = None  # a file or folder that `import` finds first
    built_for_python: Optional[str] = None  # set only when that is not the interpreter's version
    pythons: Optional[tuple[str, ...]] = None  # in a lock: those that it has wheels for
    hides: tuple[str, ...] = ()  # its other installs later on sys.path, as "VERSION in FOLDER"
    by_name: bool = False  # not `from_index` as a wheel, yet asked of an index by its name
    required_by: Optional[str] = None  # one of its users; sought only for a CPU compiler like Numba
    direct_source: Optional[str] = None  # "editable", "folder", or such as "git commit 1a2b3c"
    is_plain: bool = False  # it has no part in GPU work, and is listed for a fault alone
    is_traced: bool = False  # it cannot do without the binary that `linkage` describes
    least_numpy: Optional[str] = None  # the oldest release whose C interface it can use
    numpy_user: Optional[NumpyUser] = None

    @property
    def was_linked(self) -> bool:
        """Whether all that it loads was worked out."""
        return self.linkage is not None and not self.linkage.is_partial

    @property
    def cuda_text(self) -> str:
        """Such as "CUDA 12.4", or "CUDA 12" where the minor is not known."""
        cuda = self.built_with_cuda
        return f"CUDA {cuda if self.cuda_minor_known else cuda.major}" if cuda else "CUDA"

    @property
    def label(self) -> str:
        """Such as "torch 1.12.1+cu102"."""
        if not self.version:
            return "the program" if self.name == PROGRAM else self.name
        named = not self.variant or self.name.endswith(self.variant)
        return f"{self.name} {self.version}{'' if named else f'+{self.variant}'}"
