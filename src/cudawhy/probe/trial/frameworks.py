"""The kernels that each framework runs: on every GPU, or else on the CPU."""

import functools
import importlib
import os
import sys
from typing import Any, Callable, Dict, List, Optional

from .raised import WrongResultError

Gpu = Optional[int]  # None is the CPU
Run = Callable[[str, str, Gpu, Callable[[], object]], bool]  # a step's name, subject and place


def expect(value: Any, wanted: float) -> None:
    """Reading the value also waits for the GPU, whose errors come late."""
    if not abs(float(value) - wanted) < 0.01:
        raise WrongResultError(f"the result is {float(value)}, not {wanted}")


# Each kernel sums 4 x 4 doubled ones, giving 32. Each convolution slides 3 x 3 ones over 4 x 4
# ones and sums the four results, giving 36.
class Torch:
    def __init__(self, torch: Any) -> None:
        self.torch = torch

    def gpus(self) -> int:
        self.torch.cuda.init()  # says why, where is_available() would only say no
        return int(self.torch.cuda.device_count())

    def ones(self, gpu: Gpu, *shape: int) -> Any:
        return self.torch.ones(*shape, device="cpu" if gpu is None else f"cuda:{gpu}")

    def kernel(self, gpu: Gpu) -> None:
        expect((self.ones(gpu, 4, 4) * 2).sum().item(), 32)
        expect(self.ones(gpu, 4, 4).mm(self.ones(gpu, 4, 4)).sum().item(), 64)  # cuBLAS

    def convolution(self, gpu: Gpu) -> None:
        image, weights = self.ones(gpu, 1, 1, 4, 4), self.ones(gpu, 1, 1, 3, 3)
        expect(self.torch.nn.functional.conv2d(image, weights).sum().item(), 36)

    def numpy(self, gpu: Gpu) -> None:
        expect(self.ones(gpu, 2).cpu().numpy().sum(), 2)

    def torchvision(self, gpu: Gpu) -> None:
        boxes = self.ones(gpu, 2, 4).cumsum(1)  # two equal boxes, of which one stays
        expect(len(sys.modules["torchvision"].ops.nms(boxes, self.ones(gpu, 2), 0.5)), 1)

    def torchaudio(self, gpu: Gpu) -> None:
        signal, identity = self.ones(gpu, 1, 4), self.ones(gpu, 1).new_tensor([1, 0])
        filtered = sys.modules["torchaudio"].functional.lfilter(signal, identity, identity)
        expect(filtered.sum().item(), 4)


class TensorFlow:
    def __init__(self, tensorflow: Any) -> None:
        self.tf = tensorflow
        if tensorflow.__version__.startswith("1."):
            tensorflow.enable_eager_execution()
        tensorflow.config.set_soft_device_placement(False)  # or it would use the CPU in silence

    def gpus(self) -> int:
        return len(self.tf.config.experimental.list_physical_devices("GPU"))

    def on(self, gpu: Gpu) -> Any:
        return self.tf.device("/CPU:0" if gpu is None else f"/GPU:{gpu}")

    def kernel(self, gpu: Gpu) -> None:
        with self.on(gpu):
            expect(self.tf.reduce_sum(self.tf.ones((4, 4)) * 2), 32)

    def convolution(self, gpu: Gpu) -> None:
        with self.on(gpu):
            image, weights = self.tf.ones((1, 4, 4, 1)), self.tf.ones((3, 3, 1, 1))
            expect(self.tf.reduce_sum(self.tf.nn.conv2d(image, weights, [1] * 4, "VALID")), 36)


class Jax:
    def __init__(self, jax: Any) -> None:
        self.jax = jax

    def gpus(self) -> int:
        return len(self.jax.devices("gpu"))

    def ones(self, gpu: Gpu, *shape: int) -> Any:
        device = self.jax.devices("cpu" if gpu is None else "gpu")[gpu or 0]
        return self.jax.device_put(importlib.import_module("numpy").ones(shape, "float32"), device)

    def kernel(self, gpu: Gpu) -> None:
        expect((self.ones(gpu, 4, 4) * 2).sum(), 32)

    def convolution(self, gpu: Gpu) -> None:
        image, weights = self.ones(gpu, 1, 1, 4, 4), self.ones(gpu, 1, 1, 3, 3)
        expect(self.jax.lax.conv(image, weights, (1, 1), "VALID").sum(), 36)


class MxNet:
    def __init__(self, mxnet: Any) -> None:
        self.mx = mxnet

    def gpus(self) -> int:
        return int(self.mx.context.num_gpus())

    def ones(self, gpu: Gpu, *shape: int) -> Any:
        return self.mx.nd.ones(shape, self.mx.cpu() if gpu is None else self.mx.gpu(gpu))

    def kernel(self, gpu: Gpu) -> None:
        expect((self.ones(gpu, 4, 4) * 2).sum().asscalar(), 32)

    def convolution(self, gpu: Gpu) -> None:
        image, weights = self.ones(gpu, 1, 1, 4, 4), self.ones(gpu, 1, 1, 3, 3)
        result = self.mx.nd.Convolution(image, weights, kernel=(3, 3), num_filter=1, no_bias=True)
        expect(result.sum().asscalar(), 36)


class CuPy:
    needs_gpu = True

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def gpus(self) -> int:
        return int(self.cupy.cuda.runtime.getDeviceCount())

    def kernel(self, gpu: Gpu) -> None:
        with self.cupy.cuda.Device(gpu):
            expect((self.cupy.ones((4, 4)) * 2).sum(), 32)

    def convolution(self, gpu: Gpu) -> None:
        convolve = importlib.import_module("cupyx.scipy.ndimage").convolve
        with self.cupy.cuda.Device(gpu):
            expect(convolve(self.cupy.ones((2, 2)), self.cupy.ones((3, 3))).sum(), 36)


class OnnxRuntime:
    PROVIDER = "CUDAExecutionProvider"

    def __init__(self, onnxruntime: Any) -> None:
        self.ort = onnxruntime

    def gpus(self) -> int:
        """It cannot count them, so the driver is asked."""
        if self.PROVIDER not in self.ort.get_available_providers():
            raise RuntimeError(f"{self.PROVIDER} is not in available provider names")
        ctypes = importlib.import_module("ctypes")
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        count = ctypes.c_int()
        status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
        if status:
            raise RuntimeError(f"cuInit failed with CUDA error {status}")
        if hasattr(self.ort, "preload_dlls"):  # as a program must, to find NVIDIA's wheels
            self.ort.preload_dlls()
        return int(count.value)

    def run(self, gpu: Gpu, operator: str, second_size: int) -> Any:
        provider = "CPUExecutionProvider" if gpu is None else (self.PROVIDER, {"device_id": gpu})
        session = self.ort.InferenceSession(onnx_model(operator), providers=[provider])
        session.disable_fallback()
        if gpu is not None and self.PROVIDER not in session.get_providers():
            raise RuntimeError(f"Failed to create {self.PROVIDER}")
        ones = importlib.import_module("numpy").ones
        a, b = (ones((1, 1, size, size), "float32") for size in (4, second_size))
        return session.run(None, {"a": a, "b": b})[0].sum()

    def kernel(self, gpu: Gpu) -> None:
        expect(self.run(gpu, "Add", 4), 32)

    def convolution(self, gpu: Gpu) -> None:
        expect(self.run(gpu, "Conv", 3), 36)


def onnx_model(operator: str) -> bytes:
    """c = operator(a, b), in the wire format of onnx.proto. Every part is under 128 bytes."""

    def field(number: int, *parts: bytes) -> bytes:
        return bytes([number << 3 | 2, sum(map(len, parts))]) + b"".join(parts)

    def floats(number: int, name: bytes) -> bytes:
        return field(number, field(1, name), field(2, field(1, b"\x08\x01")))

    node = field(1, field(1, b"a"), field(1, b"b"), field(2, b"c"), field(4, operator.encode()))
    graph = field(7, node, field(2, b"trial"), floats(11, b"a"), floats(11, b"b"), floats(12, b"c"))
    return b"\x08\x06" + graph + field(8, b"\x10\x0b")  # IR version 6, operator set 11


FRAMEWORKS: Dict[str, Any] = {
    "torch": Torch,
    "tensorflow": TensorFlow,
    "jax": Jax,
    "mxnet": MxNet,
    "cupy": CuPy,
    "onnxruntime": OnnxRuntime,
}
OPERATORS = {"torchvision": "nms", "torchaudio": "lfilter", "numpy": "conversion"}


def exercise(name: str, companions: List[str], run: Run) -> None:
    """`companions` have been imported."""
    framework = FRAMEWORKS[name](sys.modules[name])
    gpus: List[Gpu] = []

    def count() -> None:
        gpus.extend(range(framework.gpus()))
        if not gpus:
            raise RuntimeError(f"{name} finds no GPU")

    run("devices", name, None, count)
    for gpu in gpus or ([] if hasattr(framework, "needs_gpu") else [None]):
        if not run("kernel", name, gpu, functools.partial(framework.kernel, gpu)):
            continue  # the rest would only fail in the same way
        run("convolution", name, gpu, functools.partial(framework.convolution, gpu))
        for companion in companions:
            operator = functools.partial(getattr(framework, companion), gpu)
            run(OPERATORS[companion], companion, gpu, operator)
