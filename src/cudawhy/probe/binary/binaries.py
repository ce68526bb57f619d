"""What we ask of a native library, ELF or PE, with the answers cached."""

import re
from typing import (
    Any,
    Callable,
    Dict,
    Iterator,
    List,
    Optional,
    Sequence,
    Set,
    Tuple,
    TypeVar,
    Union,
)

from ..cache import Cache
from ..files import BadBinary, Blob, Files
from . import elf, pe
from .fatbin import read_fatbins
from .numpy_interface import numpy_interface
from .symbols import undefined_in

Json = Dict[str, Any]
Value = TypeVar("Value")
_CODE_SECTIONS = (".nv_fatbin", ".nv_fatb")
_STRING_SECTIONS = (".rodata", ".rdata")
_CHUNK, _OVERLAP = 1 << 20, 1024
# A version that these libraries define comes with all of its symbols.
_SYSTEM_VERSIONS = ("GLIBC", "CXXABI", "GCC_", "GOMP_", "OMP_")
_INTERPRETER_SYMBOLS = (b"Py", b"_Py")


def is_binary_name(name: str) -> bool:
    stem, so, suffix = name.rpartition(".so")
    if so and stem and (not suffix or (suffix[0] == "." and suffix.replace(".", "").isdigit())):
        return True
    return name[-4:].lower() in (".dll", ".pyd")


def parse(blob: Blob) -> Union[elf.Elf, pe.Pe]:
    return pe.Pe(blob) if blob.read_some(0, 2) == pe.MAGIC else elf.Elf(blob)


def gpu_code(blob: Blob) -> Optional[Json]:
    """The library's fatbins, as `read_fatbins` gives them; None where it has no GPU code."""
    sections = parse(blob).sections()
    for name in _CODE_SECTIONS:
        if name in sections:
            code = read_fatbins(blob, *sections[name])
            return code if code["containers"] else None
    return None


def _describe(blob: Blob) -> Json:
    binary = parse(blob)
    sections = binary.sections()
    facts: Json = {
        "arch": binary.arch,
        "size": blob.size,
        "has_code": any(sections.get(name, (0, 0))[1] for name in _CODE_SECTIONS),
    }
    if isinstance(binary, pe.Pe):
        return dict(facts, is_pe=True, needed=binary.imports())
    return dict(
        facts,
        needed=binary.needed,
        soname=binary.soname,
        rpath=binary.rpath,
        runpath=binary.runpath,
        skips_defaults=binary.skips_default_folders,
    )


def _versions(blob: Blob) -> Json:
    binary = elf.Elf(blob)
    needed: Dict[str, List[str]] = {}
    for library, version in binary.needed_versions().values():
        needed.setdefault(library, []).append(version)
    return {"needed": needed, "defined": binary.defined_versions()}


def _chunks(blob: Blob, names: Sequence[str], limit: int = 1 << 30) -> Iterator[bytes]:
    """Overlapping pieces of some sections, so that no short string is split."""
    sections = parse(blob).sections()
    for offset, size in (sections[name] for name in names if name in sections):
        for start in range(0, min(size, limit), _CHUNK):
            yield blob.read(offset + start, min(_CHUNK + _OVERLAP, size - start))


def _numpy_interface(blob: Blob) -> Json:
    return numpy_interface(_chunks(blob, _STRING_SECTIONS))


def _declared_targets(blob: Blob) -> List[str]:
    target = rb"(?:sm|compute)_\d{2,3}[af]?"
    pattern = re.compile(rb"\0(%s(?: %s){0,60})\0" % (target, target))
    longest = b""
    for chunk in _chunks(blob, _STRING_SECTIONS):
        position = chunk.find(b"\0sm_")
        while position >= 0:
            found = pattern.match(chunk, position)
            longest = max(longest, found.group(1) if found else b"", key=len)
            position = chunk.find(b"\0sm_", position + 1)
    return longest.decode().split()


def _named_libraries(blob: Blob) -> List[str]:
    pattern = re.compile(rb"lib[a-zA-Z]{2,20}\.so\.\d{1,2}(?=\0)")
    chunks = (chunk for chunk in _chunks(blob, _STRING_SECTIONS) if b".so." in chunk)
    return sorted({name.decode() for chunk in chunks for name in pattern.findall(chunk)})[:64]


def _nvcc_release(blob: Blob) -> Optional[str]:
    """nvcc signs the images that it does not compress."""
    for chunk in _chunks(blob, _CODE_SECTIONS, limit=_CHUNK):
        found = re.search(rb"Cuda compilation tools, release (\d{1,2}\.\d)", chunk)
        if found:
            return found.group(1).decode()
    return None


def _uses_cxx11_abi(blob: Blob) -> Optional[bool]:
    """Judged by how torch's own functions spell std::string."""
    offset, size = elf.Elf(blob).string_table()
    names = blob.read_some(offset, min(size, 4 * _CHUNK)).split(b"\0")
    own = [name for name in names if name.startswith((b"_ZN3c10", b"_ZNK3c10"))]
    if any(b"__cxx11" in name for name in own):
        return True
    return False if any(b"RKSs" in name for name in own) else None


class Binaries:
    """No method raises: what cannot be read is listed in `damaged` or in `files.unreadable`."""

    def __init__(self, files: Files, cache: Optional[Cache] = None) -> None:
        self.files = files
        self.cache = cache or Cache(files)
        self.damaged: Dict[str, str] = {}
        self._answers: Dict[Tuple[str, str], Any] = {}
        self._hashes: Dict[bytes, int] = {}
        # Libraries that define all of one's symbols, so that libstdc++ is not bound per package.
        self._enough: Dict[str, Set[str]] = {}

    def _ask(self, path: str, question: Callable[[Blob], Value]) -> Optional[Value]:
        key = (question.__name__, path)
        if key not in self._answers:
            try:
                reply = self.cache.get(" ".join(key), [path], lambda: self._read(path, question))
            except OSError as error:
                if self.files.exists(path):
                    self.files.unreadable[path] = error.strerror or str(error)
                reply = {}
            if "damage" in reply:
                self.damaged.setdefault(path, reply["damage"])
            self._answers[key] = reply.get("answer")
        answer: Optional[Value] = self._answers[key]
        return answer

    def _read(self, path: str, question: Callable[[Blob], Any]) -> Json:
        try:
            with self.files.open(path) as blob:
                return {"answer": question(blob)}
        except elf.ForeignBinary:
            return {}
        except BadBinary as error:
            return {"damage": str(error)}

    def describe(self, path: str) -> Optional[Json]:
        return self._ask(path, _describe)

    def versions(self, path: str) -> Json:
        return self._ask(path, _versions) or {"needed": {}, "defined": []}

    def gpu_code(self, path: str) -> Optional[Json]:
        return self._ask(path, gpu_code)

    def numpy_interface(self, path: str) -> Json:
        return self._ask(path, _numpy_interface) or {}

    def declared_targets(self, path: str) -> List[str]:
        return self._ask(path, _declared_targets) or []

    def named_libraries(self, path: str) -> List[str]:
        """Library names among its strings, which it may pass to dlopen."""
        return self._ask(path, _named_libraries) or []

    def nvcc_release(self, path: str) -> Optional[str]:
        return self._ask(path, _nvcc_release)

    def uses_cxx11_abi(self, path: str) -> Optional[bool]:
        return self._ask(path, _uses_cxx11_abi)

    def digest(self, path: str) -> Optional[str]:
        from ..digest import record_hash  # hashlib is slow to import, and rarely needed

        try:
            return self.cache.get(
                f"digest {path}", [path], lambda: record_hash(self.files.host_path(path))
            )
        except OSError:
            return None

    def unresolved(self, path: str, scope: Sequence[str]) -> List[List[str]]:
        """Each symbol of `path` that no library in `scope` defines, with the library it names."""

        def read() -> List[List[str]]:
            with self.files.open(path) as blob:
                binary = elf.Elf(blob)
                versions, imported = binary.needed_versions(), binary.imported_symbols()
            wanted = {}
            for name, number in imported:
                library, version = versions.get(number, ("", ""))
                if not (
                    version.startswith(_SYSTEM_VERSIONS) or name.startswith(_INTERPRETER_SYMBOLS)
                ):
                    wanted[name] = library
            left, searched = self._undefined(list(wanted), scope)
            if not left:
                self._enough[path] = searched
            return [[name.decode("utf-8", "replace"), wanted[name]] for name in left]

        def recall() -> List[List[str]]:
            return [] if path in self._enough and self._enough[path].issubset(scope) else read()

        try:
            return self.cache.get(f"unresolved {path} {len(scope)}", [path, *scope], recall)
        except (BadBinary, OSError):
            return []  # with a part unreadable, no symbol is proven missing

    def defines(self, path: str, symbols: Sequence[str]) -> bool:
        try:
            return not self._undefined([symbol.encode() for symbol in symbols], [path])[0]
        except (BadBinary, OSError):
            return False

    def _undefined(self, names: List[bytes], scope: Sequence[str]) -> Tuple[List[bytes], Set[str]]:
        """The names that are left, and the libraries that had to be searched."""
        searched = set()
        for path in scope:
            if not names:
                break
            searched.add(path)
            with self.files.open(path) as blob:
                names = undefined_in(elf.Elf(blob), names, self._hashes)
        return names, searched
