"""Opens the libraries that a package would open only once it had a GPU."""

import contextlib
import ctypes
import glob
import mmap
import os
import re
import tempfile
import warnings
from typing import Iterator, List

from ..frameworks import onnx_model
from .table import require, step, use


def _beside_ctranslate2(pattern: str) -> List[str]:
    """In the Linux wheel. Other builds find their libraries in other ways."""
    return glob.glob(os.path.join(glob.escape(use("ctranslate2").__path__[0] + ".libs"), pattern))


@step("ctranslate2", "loading of cuBLAS", after="torch", gpu=True)
def _ctranslate2_cublas() -> None:
    for path in _beside_ctranslate2("libctranslate2*"):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            named = re.search(rb"libcublas\.so\.\d+", data)
            name = named.group().decode() if named else None
        if name:
            ctypes.CDLL(name)


@step("ctranslate2", "loading of cuDNN", needs="faster_whisper", after="torch", gpu=True)
def _ctranslate2_cudnn() -> None:
    """The wheel has only the library that opens cuDNN's parts, and aborts without them."""
    for path in _beside_ctranslate2("libcudnn-*"):
        ctypes.CDLL(path).cudnnCreateTensorDescriptor(ctypes.byref(ctypes.c_void_p()))


@step("cupy", "loading of NVRTC", gpu=True)
def _cupy() -> None:
    use("cupy_backends.cuda.libs.nvrtc").getVersion()


@step("numba", "compiled kernel", gpu=True)
@step("numba_cuda", "compiled kernel", gpu=True)
def _numba_cuda() -> None:
    arguments = (use("numba").float32,)
    use("numba.cuda").compile_ptx(lambda x: x + 1, arguments, device=True, cc=(7, 5))


@step("jax", "loading of the plugin", gpu=True)
def _jax_plugin() -> None:
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        with contextlib.suppress(ImportError, AttributeError):  # older ones do not compare
            use("jaxlib.plugin_support").import_from_plugin("cuda", "_solver")
    for said in (str(warning.message) for warning in warned):
        require("not compatible" not in said, said)


@contextlib.contextmanager
def _captured_stderr() -> Iterator[List[str]]:
    lines: List[str] = []
    kept = os.dup(2)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(kept, 2)
            os.close(kept)
            file.seek(0)
            lines += file.read().decode("utf-8", "replace").splitlines()


@step("onnxruntime", "loading of the CUDA provider", gpu=True)
def _onnxruntime() -> None:
    """It only logs that a library is missing, and goes on with the CPU."""
    runtime, provider = use("onnxruntime"), "CUDAExecutionProvider"
    if provider not in runtime.get_available_providers():
        return
    with _captured_stderr() as lines, contextlib.suppress(Exception):
        if hasattr(runtime, "preload_dlls"):
            runtime.preload_dlls()
        runtime.InferenceSession(onnx_model("Add"), providers=[provider])
    for line in lines:
        missing = re.search(r"Failed to load library \S*providers_cuda.*cannot open shared.*", line)
        require(not missing, missing.group() if missing else "")
