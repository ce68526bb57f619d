"""Loads CUDA libraries by path, just before the package that needs them is imported.

`cudawhy fix --apply` copied this file here, and `cudawhy fix --undo` takes it away. Each
cudawhy-PACKAGE.pth beside it names one package's libraries; delete that file to switch it off.
"""

# This runs at every start of any Python from 3.6 on, so it imports nothing that is not loaded yet.
import os
import sys

_SITE = os.path.dirname(os.path.abspath(__file__))
_WHEEL_FOLDERS = ("nvidia/*/bin", "nvidia/*/bin/*") if os.name == "nt" else ("nvidia/*/lib",)
_waiting: "dict[str, list[str]]" = {}  # by module
_held: "list[object]" = []


def before(modules: "list[str]", libraries: "list[str]") -> None:
    """A library's path is relative to this folder, so that the environment may be moved."""
    for module in modules:
        _waiting.setdefault(module, []).extend(libraries)


class _Watcher:
    """A finder that finds nothing."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        module = name if name in _waiting else name.rpartition(".")[0]
        if module in _waiting:
            try:
                # Libraries ask `importlib.util.find_spec` about packages that they never import.
                if sys._getframe(2).f_globals.get("__name__") != "importlib.util":
                    _load_all(_waiting.pop(module))
            except Exception:  # the package reports what it lacks, as it would without us
                pass


def _load_all(libraries: "list[str]") -> None:
    import glob

    paths = [os.path.normpath(os.path.join(_SITE, library)) for library in libraries]
    folders = list(dict.fromkeys(map(os.path.dirname, paths)))
    for pattern in _WHEEL_FOLDERS:
        folders += sorted(glob.glob(os.path.join(glob.escape(_SITE), *pattern.split("/"))))
    if hasattr(os, "add_dll_directory"):
        _held.extend(map(os.add_dll_directory, filter(os.path.isdir, folders)))
    for path in paths:
        # A later release of its wheel may keep it in another folder.
        _load(os.path.basename(path), [os.path.dirname(path), *folders], set())


def _load(name: str, folders: "list[str]", tried: "set[str]") -> bool:
    """Its symbols stay private, so another package may use another major of the library."""
    import ctypes

    tried.add(name)
    paths = (os.path.join(folder, name) for folder in folders)
    path = next(filter(os.path.isfile, paths), None)
    while path:
        try:
            _held.append(ctypes.CDLL(path))
            return True
        except OSError as error:
            lacking = str(error).partition(":")[0]  # glibc names it first, in every language
            if lacking in tried or os.sep in lacking or not _load(lacking, folders, tried):
                break
    return False


sys.meta_path.insert(0, _Watcher())
