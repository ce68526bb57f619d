"""`check --verify`. A stand-in torch plays the GPU's part; `-m wheels` runs real frameworks."""

import pytest

from cudawhy.api import verify
from cudawhy.api.check import judge
from cudawhy.model.request import WhatIf, Where
from cudawhy.sources.where import observe
from tests.support.cli import codes, report
from tests.support.environments import Environment, other_python
from tests.support.index import Venv
from tests.support.nvml import T4, stand_in_driver

# Enough of torch for the trial. FAULT is run before each tensor is made.
TORCH = """
import math, os, time, types
class Tensor:
    def __init__(self, total): self.total = total
    def __mul__(self, factor): return Tensor(self.total * factor)
    def mm(self, other): return Tensor(64)
    def sum(self): return self
    def item(self): return self.total
def ones(*shape, device):
    FAULT
    return Tensor(16)
cuda = types.SimpleNamespace(init=lambda: None, device_count=lambda: GPUS)
nn = types.SimpleNamespace(functional=types.SimpleNamespace(conv2d=lambda *_: Tensor(36)))
print("noise", end="")
"""
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


def make(folder, gpus=0, fault="pass", python=None, start="", **options):
    env = Environment(folder, python)
    env.add_torch(init=start + TORCH.replace("FAULT", fault).replace("GPUS", str(gpus)), **options)
    return env


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    stand_in_driver(tmp_path / "driver", (T4, T4))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "driver"))


def on_this_machine(env):
    return report("check", "--python", env.python, "--verify")


@pytest.mark.parametrize("version", [None, "3.6"])
def test_without_a_gpu_it_imports_lists_libraries_and_says_that_no_kernel_ran(version, tmp_path):
    python = version and (other_python(version) or pytest.skip(f"no Python {version}"))
    env = Environment(tmp_path / "env", python)
    cudnn = env.add_nvidia("nvidia-cudnn-cu12", "9.1.0.70", "libcudnn.so.9", "cudnn")
    env.add_nvidia("nvidia-cudnn-cu12", "9.1.0.70", "libcudnn_ops.so.9", "cudnn")
    env.add_torch(needs=[cudnn], init=TORCH.replace("FAULT", "pass").replace("GPUS", "0"))
    (tmp_path / "glob.py").write_text("raise SystemExit")
    parsed = env.check("--verify", cwd=tmp_path)
    assert (parsed["verdict"], parsed["verify"]["kernel_ran"]) == ("ok", False)
    assert [step["step"] for step in parsed["verify"]["steps"]] == [
        "import",
        "kernel",
        "convolution",
    ]
    assert parsed["verify"]["libraries"] == {"torch": [str(cudnn)]}


def test_each_gpu_runs_a_kernel_and_a_convolution(tmp_path, two_gpus):
    parsed = on_this_machine(make(tmp_path / "env", gpus=2))
    assert (parsed["verdict"], parsed["verify"]["kernel_ran"]) == ("ok", True)
    assert [step["gpu"] for step in parsed["verify"]["steps"]] == [None, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        (
            "raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 MiB')",
            "out-of-memory",
            "Tried to",
        ),
        ("raise OSError('odd')", "broken-install", "OSError: odd"),
        ("os.abort()", "broken-install", "signal 6"),
        ("return Tensor(0)", "broken-install", "the result is 0.0, not 32"),
    ],
)
def test_a_failure_on_the_second_gpu_overturns_the_prediction(
    fault, cause, words, tmp_path, two_gpus
):
    parsed = on_this_machine(make(tmp_path / "env", 2, f"if device == 'cuda:1': {fault}"))
    first = parsed["findings"][0]
    assert (parsed["verdict"], first["cause"]) == ("broken", cause)
    assert cause != "broken-install" or (first["code"], first["certainty"]) == (
        "verify-fails",
        "possible",
    )
    assert (
        "on GPU 1 failed" in first["evidence"][-1]["fact"]
        and words in first["evidence"][-1]["fact"]
    )


def test_a_predicted_failure_is_confirmed_and_not_repeated(tmp_path, two_gpus):
    env = make(tmp_path / "env", 2, f"raise RuntimeError({NO_KERNEL!r})", targets="sm_80")
    parsed = on_this_machine(env)
    assert codes(parsed) == ["gpu-older-than-build"]
    assert NO_KERNEL in parsed["findings"][0]["evidence"][-1]["fact"]


def test_a_cuda_build_that_misses_the_gpu_fails(tmp_path, two_gpus):
    assert codes(on_this_machine(make(tmp_path / "env", gpus=0))) == ["verify-finds-no-gpu"]


def test_an_import_that_needs_the_driver_proves_nothing_on_a_login_node(tmp_path):
    fails = "raise OSError('libcuda.so.1: cannot open shared object file')\n"
    parsed = make(tmp_path / "env", start=fails).check("--verify")
    assert parsed["verdict"] == "ok"
    assert [unknown["what"] for unknown in parsed["unknowns"]] == ["whether torch runs"]


@pytest.mark.parametrize(
    ("options", "verdict", "errors"),
    [
        ({"fault": "time.sleep(600)"}, "broken", ["verify-hangs"]),
        ({"start": "import time; time.sleep(600)\n"}, "undecided", []),
    ],
)
def test_the_deadline_tells_a_hung_gpu_from_a_slow_import(options, verdict, errors, tmp_path):
    env = make(tmp_path / "env", gpus=1, **options)
    snapshots = observe(Where(str(env.python)), WhatIf(("T4",), "580.95.05"))
    verified = verify.verified(
        judge(snapshots), snapshots[0], verify.run_members(snapshots[0], seconds=2)
    )
    assert (verified.verdict, codes(verified.to_json())) == (verdict, errors)


@pytest.mark.wheels
@pytest.mark.parametrize("name", ["onnxruntime", "jax"])
def test_real_frameworks_compute_the_expected_results_on_the_cpu(name, tmp_path):
    venv = Venv.create(tmp_path / "env", name)
    steps = report("check", "--python", venv.python, "--gpu", "T4", "--verify")["verify"]["steps"]
    assert [(step["step"], step["error"]) for step in steps] == [
        ("import", None),
        ("kernel", None),
        ("convolution", None),
    ]
