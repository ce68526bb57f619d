"""Lists the installed distributions and their native files, from the metadata on disk."""

import json
import posixpath
import re
from collections import Counter
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from ..binary.binaries import is_binary_name
from ..cache import Cache
from ..files import Files, join
from .record import NativeFiles, Record, read_record

# Folders that hold no library that is loaded, and many files.
_NOT_WALKED = ("__pycache__", "include", "tests", "test", "node_modules", "third_party", "build")
_MAX_WALKED = 2000
_SYSTEM_INSTALLERS = ("debian", "dpkg", "rpm", "pacman", "nix", "spack")
# Published wheels whose WHEEL file keeps the tag of a local build.
_TAGGED_AS_LOCAL = ("torch", "torchvision", "torchaudio", "torchtext", "vllm", "sgl-kernel")


def canonical(name: str) -> str:
    return "-".join(filter(None, name.lower().replace("_", "-").replace(".", "-").split("-")))


def numbers(version: str) -> Tuple[int, ...]:
    """A release's first three, for a comparison that need not know of pre-releases."""
    found = re.match(r"\d{1,9}(?:\.\d{1,9})*", version)
    return (*map(int, found.group().split(".")), 0, 0)[:3] if found else ()


def direct_source(direct_url: str) -> Optional[str]:
    """From the text of a direct_url.json (PEP 610), without its address, which may be secret."""
    try:
        about = json.loads(direct_url or "{}")
        if "vcs_info" in about:
            return "{vcs} commit {commit_id:.12}".format(**about["vcs_info"])
        if "dir_info" in about:
            return "editable" if about["dir_info"].get("editable") else "folder"
    except (ValueError, AttributeError, KeyError, TypeError, RecursionError):
        pass
    return None


class _Metadata(NamedTuple):
    version: Optional[str]
    requires: List[str]
    format: str  # such as 2.4
    is_plain: bool  # pip or the like installed it by its name


class Distribution:
    """Only its name and version are known at first; the rest is read when it is asked for."""

    def __init__(self, files: Files, cache: Cache, site: str, info: str, stem: str) -> None:
        self._files, self._cache = files, cache
        self.site, self.info = site, info  # its entry on sys.path, and its metadata folder
        self.location = site  # the folder that its modules lie in
        name, _, rest = stem.partition("-")
        self.name, self.version = canonical(name), rest.partition("-")[0]
        self.editable = False
        self.hides: List[Distribution] = []
        self._listing: Optional[Record] = None
        self._metadata: Optional[_Metadata] = None

    def _read(self, name: str) -> Optional[str]:
        return self._files.text(join(self.info, name)) if self.info else None

    @property
    def native_files(self) -> NativeFiles:
        return self._list().native

    @property
    def modules(self) -> List[str]:
        """Its top-level packages."""
        return self._list().packages

    @property
    def import_names(self) -> List[str]:
        """Those, its single-file modules, and its packages in a namespace."""
        return self.modules + self._list().other_modules

    @property
    def packages_on_record(self) -> List[str]:
        """The top-level packages whose __init__.py its RECORD lists."""
        return self.modules if any(self.native_files.values()) else []

    def path(self, relative: str) -> str:
        return posixpath.normpath(join(self.location, relative))

    def _list(self) -> Record:
        if self._listing is None:
            path = join(self.info, "RECORD")
            record = Record(
                *self._cache.get(
                    f"record {path}", [path], lambda: read_record(self._read("RECORD") or "")
                )
            )
            if not record.native and not record.packages and (record.hooks or not record.is_whole):
                modules = (self._read("top_level.txt") or "").split() or [
                    self.name.replace("-", "_")
                ]
                modules = [module for module in modules if module.isidentifier()]
                self._find_source(modules, record.hooks)
                native: NativeFiles = {path: [] for path in self._walk(modules)}
                record = record._replace(native=native, packages=modules)
            self._listing = record
        return self._listing

    def _find_source(self, modules: List[str], hooks: List[str]) -> None:
        """An editable install keeps its modules in the project, where a .pth or a finder points."""
        folders = [self.site]
        for hook in hooks:
            text = self._files.text(join(self.site, hook)) or ""
            mapped = re.findall(r"""['"]\w+['"]: ['"]([^'"]+)['"]""", text)
            folders += [posixpath.dirname(path.replace("\\\\", "/")) for path in mapped]
            folders += [
                line.replace("\\", "/") for line in text.splitlines() if hook[-4:] == ".pth"
            ]
        for folder in filter(None, folders):
            if any(
                self._files.glob(folder, pattern) for m in modules for pattern in (m, m + ".*.so")
            ):
                self.location = self._files.realpath(folder)
                break
        in_project = any(
            self._files.exists(join(self.site, f)) for f in ("setup.py", "pyproject.toml")
        )
        self.editable = self.location != self.site or in_project

    def _walk(self, modules: Sequence[str]) -> Iterator[str]:
        entries = self._files.names(self.location)
        tops = [entry for entry in entries if entry.partition(".")[0] in modules]
        yield from filter(is_binary_name, tops)
        folders = [entry for entry in tops if "." not in entry or entry.endswith(".libs")]
        seen: Set[str] = set()
        for folder in folders:
            path = join(self.location, folder)
            if len(seen) >= _MAX_WALKED or not self._files.is_folder(path):
                continue
            real = self._files.realpath(path)
            if real not in seen:
                seen.add(real)
                for name in self._files.names(path):
                    if is_binary_name(name):
                        yield f"{folder}/{name}"
                    elif "." not in name and name not in _NOT_WALKED:
                        folders.append(f"{folder}/{name}")

    def metadata(self) -> Tuple[Optional[str], List[str]]:
        """The version and the requirements; no version where the metadata is unreadable."""
        return self._stated().version, list(self._stated().requires)

    @property
    def stated_version(self) -> str:
        return self._stated().version or self.version

    @property
    def requirements(self) -> List[str]:
        """Those that hold with no extra."""
        return [line for line in self._stated().requires if "extra" not in line.partition(";")[2]]

    @property
    def metadata_format(self) -> str:
        return self._stated().format

    def _stated(self) -> _Metadata:
        if self._metadata is None:
            path = join(self.info, "METADATA")
            fields = self._cache.get(f"metadata {path}", [path], self._read_metadata)
            self._metadata = _Metadata(*fields)
        return self._metadata

    def _read_metadata(self) -> _Metadata:
        text = self._read("METADATA") or self._read("PKG-INFO") or self._files.text(self.info) or ""
        version, requires, form = None, [], ""
        for line in text.replace("\r\n", "\n").partition("\n\n")[0].splitlines():
            key, _, value = line.partition(":")
            if key == "Version":
                version = value.strip()
            elif key == "Requires-Dist":
                requires.append(value.strip())
            elif key == "Metadata-Version":
                form = value.strip()
        if not requires:
            requires = ("\n" + (self._read("requires.txt") or "")).partition("\n[")[0].split("\n")
        has_address = self._files.exists(join(self.info, "direct_url.json"))
        is_plain = not has_address and self.installer() not in ("conda", "system")
        return _Metadata(version, [line for line in requires if line.strip()], form, is_plain)

    def installer(self) -> Optional[str]:
        name = "".join((self._read("INSTALLER") or "").lower().split()[:1])
        in_system = self.site.startswith(("/usr/lib/python", "/usr/lib64/python", "/nix/store"))
        return "system" if name in _SYSTEM_INSTALLERS or in_system else name or None

    def suits_many_pythons(self) -> bool:
        """Such a wheel may still hold an optional module that is named for one of them."""
        return any(tag in (self._read("WHEEL") or "") for tag in ("-abi3-", "py3-none-")) or any(
            ".abi3." in path for path in self.native_files
        )

    def lists(self, relative: str) -> bool:
        return f"\n{relative}," in "\n" + (self._read("RECORD") or "")

    def misfits(self) -> float:
        """The share of its native files that are not as its RECORD says."""
        sizes = [
            str(getattr(self._files.stat(self.path(relative)), "st_size", "")) != recorded[1]
            for relative, recorded in self.native_files.items()
            if recorded
        ]
        return sum(sizes) / len(sizes) if sizes else 1.0

    def from_index(self) -> Optional[bool]:
        """False for a checkout, a URL, a file, or a wheel that was built here."""
        wheel = self._read("WHEEL") or ""
        try:
            url = json.loads(self._read("direct_url.json") or "{}").get("url")
        except (ValueError, AttributeError, RecursionError):
            url = None
        built_here = "-linux_" in wheel and "manylinux" not in wheel and "+" not in self.version
        if url or self.editable or (built_here and self.name not in _TAGGED_AS_LOCAL):
            return False
        return True if wheel else None

    def is_replaceable(self) -> bool:
        """Whether an index has this very thing: it is no checkout, and not conda's or Debian's."""
        return self._stated().is_plain and not self.editable

    def direct_source(self) -> Optional[str]:
        return direct_source(self._read("direct_url.json") or "")

    def was_asked_by_name(self) -> bool:
        """An installer that writes REQUESTED also records any folder or URL that it was given."""
        has_marker = self._files.exists(join(self.info, "REQUESTED"))
        return has_marker and not self.editable and not self._read("direct_url.json")


def find_distributions(files: Files, cache: Cache, path: Sequence[str]) -> List[Distribution]:
    """In sys.path's order. A later install of the same name goes into the first one's `hides`."""
    first: Dict[str, Distribution] = {}
    sites = [files.realpath(folder) for folder in path if files.is_folder(folder)]
    for site in dict.fromkeys(sites):
        for distribution in _in_site(files, cache, site):
            known = first.setdefault(distribution.name, distribution)
            if known is not distribution:
                known.hides.append(distribution)
    return list(first.values())


def _in_site(files: Files, cache: Cache, site: str) -> List[Distribution]:
    if site.endswith(".egg"):
        stem = posixpath.basename(site)[: -len(".egg")]
        return [Distribution(files, cache, site, join(site, "EGG-INFO"), stem)]
    found = []
    for entry in files.names(site):
        stem, _, kind = entry.rpartition(".")
        # pip renames what it is about to remove to "~orch", and an interruption leaves that behind.
        if kind in ("dist-info", "egg-info") and stem[:1].isalnum():
            found.append(Distribution(files, cache, site, join(site, entry), stem))
    names = Counter(distribution.name for distribution in found)

    def staleness(distribution: Distribution) -> Tuple[float, float]:
        """Of two versions' metadata in one folder, the files belong to one; else the later wins."""
        if names[distribution.name] == 1:
            return 0, 0
        return distribution.misfits(), -getattr(files.stat(distribution.info), "st_mtime", 0)

    found.sort(key=lambda distribution: (distribution.name, staleness(distribution)))
    return found
