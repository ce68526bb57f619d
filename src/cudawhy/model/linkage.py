"""GPU code in libraries, and what the system's loader would do with them."""

from typing import Literal, NamedTuple, Optional

from cudawhy.model.versions import Target

# import: with the package. gpu: at the first use of the GPU. lazy: by some features only.
Stage = Literal["import", "gpu", "lazy"]


class Containers(NamedTuple):
    """The fatbin containers of one library that have the same targets."""

    targets: tuple[Target, ...]
    number: int = 1


class GpuCode(NamedTuple):
    path: str
    containers: tuple[Containers, ...]
    is_main: bool = True  # the package cannot use the GPU without it
    ptx_isa: Optional[str] = None  # the newest PTX ISA in it, such as "8.5"

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(sorted({target for group in self.containers for target in group.targets}))


class Copy(NamedTuple):
    """One file that could serve a library name."""

    path: str
    # LD_PRELOAD, RPATH, LD_LIBRARY_PATH, RUNPATH, ld.so.cache, default, preload, loaded, or
    # a step of the Windows search. Empty for a copy that no search reaches.
    via: str = ""
    owner: Optional[str] = None  # the distribution that installed it
    version: Optional[str] = None
    entry: Optional[str] = None  # the entry of LD_LIBRARY_PATH, as it is spelled, that leads here


class Library(NamedTuple):
    """A library of the GPU stack that a package gets, and the copies that lose to it."""

    name: str
    winner: Copy
    stage: Stage = "import"
    losers: tuple[Copy, ...] = ()
    code: Optional[GpuCode] = None


class MissingLibrary(NamedTuple):
    name: str
    needed_by: str
    stage: Stage = "import"
    elsewhere: tuple[Copy, ...] = ()  # installed, but off the search path
    is_tool: bool = False  # its own code looks for it, as for ptxas, libdevice or FFmpeg


class Unresolved(NamedTuple):
    """Symbols or symbol versions that a library needs and its provider lacks."""

    needed_by: str
    provider: str  # a library name; empty when the file does not say
    symbols: tuple[str, ...] = ()  # the first few
    versions: tuple[str, ...] = ()  # such as GLIBC_2.32
    stage: Stage = "import"
    winner: Optional[Copy] = None
    better: Optional[Copy] = None  # a losing copy that has them all
    newest_offered: Optional[str] = None  # such as GLIBC_2.31


class Linkage(NamedTuple):
    libraries: tuple[Library, ...] = ()
    missing: tuple[MissingLibrary, ...] = ()
    unresolved: tuple[Unresolved, ...] = ()
    is_partial: bool = False  # from messages, so what it leaves out may be wrong too
