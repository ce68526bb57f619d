"""The stacks that are disturbed, and what is known of their packages."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatch

PYTHON = "3.11"
GPU, DRIVER = "A100", "580.95.05"  # every stack below suits them

LATEST = "2026-12-26T19:00:00Z"
# Half a year apart. Stacks and moves share these few days, and so share their downloads.
DATES = (
    *(f"{year}-{month}-01T00:00:00Z" for year in range(2021, 2027) for month in ("01", "07")),
    LATEST,
)
EARLY_2025, MID_2025, EARLY_2026 = DATES[8:11]


@dataclass(frozen=True)
class Stack:
    name: str
    date: str
    asked: str  # what the user installs, in the order of the program; each has a job
    pins: str = ""  # constraints, so that stacks share their largest wheels


OLD_TORCH, NEW_TORCH = "torch==2.5.1", "torch==2.14.1"
JAX, TENSORFLOW = "jax[cuda12]==0.10.2", "tensorflow[and-cuda]==2.22.0"
OLD_NCCL = "nvidia-nccl-cu12==2.21.5"
CUDA_12 = "nvidia-cudnn-cu12==9.29.0.40 nvidia-cublas-cu12==12.9.3.13 nvidia-nccl-cu12==2.32.7"

STACKS = (
    Stack("fine-tuning-2025", EARLY_2025, f"{OLD_TORCH} transformers datasets accelerate peft"),
    Stack("fine-tuning", LATEST, f"{NEW_TORCH} transformers datasets accelerate peft"),
    Stack("diffusion-2025", EARLY_2025, f"{OLD_TORCH} torchvision diffusers transformers"),
    Stack("diffusion", LATEST, f"{NEW_TORCH} diffusers accelerate gradio"),
    Stack("embeddings", MID_2025, f"{OLD_TORCH} sentence-transformers faiss-cpu pandas"),
    Stack("classifier", EARLY_2025, f"{OLD_TORCH} torchvision timm albumentations matplotlib"),
    Stack("lightning", EARLY_2026, f"{OLD_TORCH} lightning torchmetrics tensorboard pandas"),
    Stack("detector-2025", EARLY_2025, f"{OLD_TORCH} torchvision ultralytics opencv-python"),
    Stack("detector", LATEST, f"{NEW_TORCH} torchvision ultralytics opencv-python onnx"),
    Stack("imaging", MID_2025, f"{OLD_TORCH} kornia scikit-image opencv-python-headless h5py"),
    Stack("audio", EARLY_2025, f"{OLD_TORCH} torchaudio librosa soundfile"),
    Stack("language", MID_2025, f"{OLD_TORCH} spacy scikit-learn"),
    Stack("demo", EARLY_2025, f"{OLD_TORCH} torchvision gradio"),
    Stack("serving", LATEST, f"{NEW_TORCH} onnx onnxruntime-gpu==1.32.0 opencv-python-headless"),
    Stack("tables", EARLY_2025, "xgboost scikit-learn pandas pyarrow seaborn", OLD_NCCL),
    Stack("science", EARLY_2026, f"{OLD_TORCH} numba scipy statsmodels xarray matplotlib"),
    Stack("jax", LATEST, f"{JAX} flax optax", CUDA_12),
    Stack("keras", LATEST, f"{TENSORFLOW} keras tensorboard pandas", CUDA_12),
)  # fmt: skip

# For the tests: 30 MB, and no part of a round unless it is named.
SMALL = Stack("small", DATES[6], "numpy cftime imageio")

FRAMEWORKS = ("torch", "jax", "jaxlib", "tensorflow")

# Distributions that write the same modules. Those on the right are installed over the key.
_OPENCV = ("opencv-python", "opencv-python-headless", "opencv-contrib-python")
RIVALS = {
    **{name: tuple(other for other in _OPENCV if other != name) for name in _OPENCV},
    "keras": ("keras-nightly",),
    "onnx": ("onnx-weekly",),
    "onnxruntime-gpu": ("onnxruntime",),
    "python-multipart": ("multipart",),
    "soundfile": ("pysoundfile",),
    "tensorboard": ("tb-nightly",),
    "typer": ("typer-slim",),
    "ultralytics-thop": ("thop",),
    "xgboost": ("xgboost-cpu",),
}

_HUGE = (
    "torch", "triton", "nvidia-*", "cuda-*", "tensorflow", "tensorflow-cpu", "jaxlib", "jax-cuda*",
    "onnxruntime-gpu", "xgboost",
)  # fmt: skip
_FOR_THE_GPU = (*_HUGE, "jax", "torchvision", "torchaudio")


def is_huge(name: str) -> bool:
    """Too large to download in many releases."""
    return any(fnmatch(name, pattern) for pattern in _HUGE)


def is_for_the_gpu(name: str) -> bool:
    """After a change to it, a run on the CPU does not show that the stack is healthy."""
    return any(fnmatch(name, pattern) for pattern in _FOR_THE_GPU)
