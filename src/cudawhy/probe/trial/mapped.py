"""The shared libraries that this process has loaded."""

import importlib
import sys
from typing import Set


def mapped_libraries() -> Set[str]:
    return _modules_on_windows() if sys.platform == "win32" else _mapped_files()


def _mapped_files() -> Set[str]:
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            return {line.split(None, 5)[-1].rstrip("\n") for line in maps if ".so" in line}
    except OSError:
        return set()


def _modules_on_windows() -> Set[str]:
    ctypes = importlib.import_module("ctypes")
    kernel = ctypes.WinDLL("kernel32")
    handles, size = (ctypes.c_void_p * 4096)(), ctypes.c_ulong()
    own_process = ctypes.c_void_p(-1)
    kernel.K32EnumProcessModules(own_process, handles, ctypes.sizeof(handles), ctypes.byref(size))
    paths, name = set(), ctypes.create_unicode_buffer(32768)
    for handle in handles[: size.value // ctypes.sizeof(ctypes.c_void_p)]:
        if kernel.GetModuleFileNameW(ctypes.c_void_p(handle), name, len(name)):
            paths.add(name.value)
    return paths
