"""Keeps the packages that are tried off the network, and their files in a scratch folder."""

import contextlib
import errno
import hashlib
import importlib
import marshal
import os
import socket
import sys
from importlib.machinery import SourceFileLoader
from typing import Any, List, Tuple

from . import COPY_MARK

REFUSED = "cudawhy allows no network in a trial"
refusals: List[str] = []
_WRITING = os.O_WRONLY | os.O_RDWR
_FOLDERS = (
    "HOME USERPROFILE APPDATA LOCALAPPDATA TMPDIR TEMP TMP XDG_CACHE_HOME XDG_CONFIG_HOME "
    "XDG_DATA_HOME XDG_STATE_HOME NUMBA_CACHE_DIR TRITON_CACHE_DIR TORCHINDUCTOR_CACHE_DIR "
    "CUPY_CACHE_DIR CUDA_CACHE_PATH MPLCONFIGDIR HF_HOME YOLO_CONFIG_DIR KERAS_HOME"
)
# For what a patched socket does not reach: compiled code, and installers that an import starts.
_OFFLINE = "HF_HUB_OFFLINE PIP_NO_INDEX UV_OFFLINE NO_ALBUMENTATIONS_UPDATE ORT_DISABLE_TELEMETRY"


def confine(scratch: str, bytecode: str) -> None:
    home = os.path.join(scratch, "home")
    os.makedirs(home, exist_ok=True)
    sys.path[:] = map(os.path.abspath, sys.path)
    os.chdir(home)
    os.environ.update(dict.fromkeys(_FOLDERS.split(), home))
    os.environ.update(dict.fromkeys(_OFFLINE.split(), "1"))
    os.environ.update(PYTHONDONTWRITEBYTECODE="1", MPLBACKEND="Agg", YOLO_AUTOINSTALL="false")
    _refuse_network()
    _share_bytecode(bytecode)
    if os.path.exists(os.path.join(sys.prefix, COPY_MARK)) and hasattr(sys, "addaudithook"):
        sys.addaudithook(_unshare_before_writing)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _unshare_before_writing(event: str, arguments: Tuple[Any, ...]) -> None:
    """A package that rewrites a file of its own would reach the real one through the link."""
    if event != "open" or isinstance(arguments[0], int) or not arguments[2] & _WRITING:
        return
    path = os.path.abspath(os.fsdecode(arguments[0]))
    is_shared = os.path.isfile(path) and (os.path.islink(path) or os.stat(path).st_nlink > 1)
    if is_shared and path.startswith(os.path.join(sys.prefix, "")):
        import shutil

        os.replace(shutil.copy2(path, f"{path}.{os.getpid()}"), path)


def _refuse_network() -> None:
    def refuse(*arguments: object, **_: object) -> Any:
        refusals.append(repr(arguments))
        raise OSError(errno.ENETUNREACH, REFUSED)

    def guarded(method: Any) -> Any:
        def call(self: socket.socket, *arguments: object) -> Any:
            # Windows makes a pair of sockets, which asyncio needs, by connecting to itself.
            is_pair = sys._getframe(1).f_code.co_name.endswith("socketpair")
            is_local = is_pair or self.family not in (socket.AF_INET, socket.AF_INET6)
            return method(self, *arguments) if is_local else refuse(*arguments)

        return call

    def local_only(look_up: Any) -> Any:
        def call(host: object, *arguments: object, **options: object) -> Any:
            is_local = host in (None, "", "localhost", "127.0.0.1", "::1", socket.gethostname())
            return look_up(host, *arguments, **options) if is_local else refuse(host)

        return call

    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, guarded(getattr(socket.socket, name)))
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        setattr(socket, name, local_only(getattr(socket, name)))


def _share_bytecode(folder: str) -> None:
    """uv installs none, and compiling takes longer than importing. So each file is compiled once.

    Python's own PYTHONPYCACHEPREFIX would hide the bytecode that is installed.
    """
    os.makedirs(folder, exist_ok=True)
    dialect = f"{sys.version} {sys.flags.optimize}".encode()
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(self: Any, data: Any, path: Any, *more: Any, **options: Any) -> Any:
        if type(self) is not SourceFileLoader or (type(data), type(path)) != (bytes, str):
            return compile_source(self, data, path, *more, **options)
        kept = os.path.join(folder, hashlib.sha256(dialect + data).hexdigest())
        with contextlib.suppress(OSError, EOFError, ValueError), open(kept, "rb") as file:
            code = marshal.loads(file.read())  # one that is half written ends too soon
            importlib.import_module("_imp")._fix_co_filename(code, path)  # as for a moved .pyc
            return code
        code = compile_source(self, data, path, *more, **options)
        with contextlib.suppress(OSError), open(kept, "xb") as new:
            new.write(marshal.dumps(code))
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]
