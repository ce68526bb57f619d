"""Reads a distribution's RECORD, the list of the files that it installed."""

from typing import Dict, List, NamedTuple

from ..binary.binaries import is_binary_name

# Relative path -> [hash, size]; empty where no RECORD lists the file.
NativeFiles = Dict[str, List[str]]


class Record(NamedTuple):
    native: NativeFiles
    packages: List[str]  # the top-level ones
    other_modules: List[str]  # single files, and packages in a namespace, as google.protobuf
    hooks: List[str]  # those of an editable install
    is_whole: bool


def read_record(text: str) -> Record:
    native, folders, single, hooks = {}, [], [], []
    for line in text.replace("\\", "/").splitlines():
        if ".so" in line or ".dll," in line or ".pyd," in line:
            path, *details = line.rsplit(",", 2)
            if is_binary_name(path.strip('"')) and len(details) == 2 and path.isprintable():
                native[path.strip('"')] = details
        elif "/__init__.py," in line:
            folders.append(line.partition("/__init__.py,")[0])
        elif ".pth," in line or line.startswith("__editable__"):
            hooks.append(line.partition(",")[0])
        elif "/" not in line and ".py," in line:
            single.append(line.partition(".py,")[0])
    packages = list(filter(str.isidentifier, folders))
    single += [path.partition(".")[0] for path in native if "/" not in path]
    nested = [f for f in folders if f.count("/") == 1 and f.partition("/")[0] not in packages]
    others = [m.replace("/", ".") for m in single + nested if m.replace("/", "").isidentifier()]
    return Record(native, packages, list(dict.fromkeys(others)), hooks, "-info/" in text)
