"""`cudawhy check` on small real environments, beside what really happens in them."""

from pathlib import Path

import pytest

from tests.support.binaries import cuda_library, fatbin, library
from tests.support.cli import codes, cudawhy, report
from tests.support.environments import C10_SYMBOL_CXX11, Environment, Site


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env")


def test_a_healthy_environment_is_ok(env):
    cudnn = env.add_nvidia("nvidia-cudnn-cu12", "7.6", "libcudnn.so.7", "cudnn")
    env.add_torch(needs=[cudnn])
    env.add_extension("torchvision", "0.20.1", local="cu124", requires=["torch==2.5.1"])
    env.add_numpy("2.1.0")
    assert env.run("import torchvision").returncode == 0
    said = env.check(gpu="RTX 4090", driver="535.104.05")
    assert (said["verdict"], codes(said, "warning"), said["plan"]) == ("ok", [], None)
    assert codes(said, "note") == []  # nobody asked why sm_86 code and an older driver will do


def test_names_the_package_the_gpu_and_the_evidence(env):
    env.add_torch("1.12.1", "10.2", "sm_37 sm_50 sm_60 sm_70")
    said = env.check(gpu="RTX 3050 Ti", driver="525.89.02")
    first = said["findings"][0]
    assert (said["verdict"], first["code"], first["certainty"]) == (
        "broken",
        "gpu-newer-than-build",
        "certain",
    )
    assert first["summary"] == "torch 1.12.1+cu102 has no code for the RTX 3050 Ti (8.6)."
    assert first["evidence"][0] == {
        "fact": "built for 3.7, 5.0, 6.0 and 7.0, with no PTX",
        "source": "torch/lib/libtorch_cuda.so",
        "basis": "measured",
    }


def test_no_framework_is_imported(env, tmp_path):
    env.add_torch(init=f"open({str(tmp_path / 'imported')!r}, 'w')\n")
    assert env.check()["verdict"] == "ok"
    assert not (tmp_path / "imported").exists()


def test_ones_own_extension_needs_no_table_entry(env):
    path = cuda_library(env.site / "mine/kernels.so", "-gencode=arch=compute_80,code=sm_80")
    library(path.with_name("unrelated.so"), needs=[library(env.folder / "libmpi.so")])
    env.install("mine", "0.1", [path, path.with_name("unrelated.so")])
    assert env.check(gpu="A100", driver="999")["verdict"] == "ok"
    assert codes(env.check(gpu="H100", driver="999")) == ["gpu-newer-than-build"]
    assert codes(env.check(gpu="A100", driver="470.82")) == ["driver-older-than-runtime"]


def test_a_cpu_torchvision_of_the_right_version(env):
    env.add_torch()
    env.add_extension("torchvision", "0.20.1", targets=None, requires=["torch==2.5.1"])
    assert env.run("import torchvision").returncode == 0
    assert codes(env.check()) == ["companion-without-cuda"]


def test_an_unknown_extension_may_be_for_the_cpu_alone(env):
    env.add_torch()
    env.add_extension("text-tools", targets=None)
    assert env.check()["verdict"] == "ok"


def test_a_cuda_torchvision_beside_a_cpu_torch(env):
    env.add_torch()
    env.add_extension("torchvision", "0.20.1", local="cu124")
    (env.site / "torch/lib/libc10_cuda.so").unlink()
    (env.site / "torch/lib/libtorch_cuda.so").unlink()
    env.add_torch(cuda=None)
    assert "libc10_cuda.so" in env.run("import torchvision").stderr
    assert codes(env.check()) == ["framework-without-cuda", "companion-needs-cuda"]


@pytest.mark.parametrize(
    ("symbol", "code"),
    [
        ("_ZN2at4_ops5zeros4callEv", "companion-symbol-missing"),
        (C10_SYMBOL_CXX11, "companion-cxx-abi-differs"),
    ],
)
def test_an_extension_for_another_torch(env, symbol, code):
    env.add_torch()
    env.add_extension("flash-attn", calls=[symbol])
    assert f"undefined symbol: {symbol}" in env.run("import flash_attn").stderr
    assert codes(env.check()) == [code]


def test_an_extension_for_another_cuda_is_not_a_missing_library(env, tmp_path):
    env.add_torch()
    env.add_extension("my-ops", needs=[library(tmp_path / "libcudart.so.11.0")])
    assert "libcudart.so.11.0: cannot open" in env.run("import my_ops").stderr
    assert codes(env.check()) == ["companion-cuda-differs"]


def test_an_extension_without_torch(env):
    info = env.add_torch()
    env.add_extension("my-ops")
    info.rename(env.folder / "gone")
    (env.site / "torch").rename(env.folder / "gone/torch")
    assert codes(env.check()) == ["companion-without-framework"]


def test_every_missing_library_is_named_with_a_command_for_this_interpreter(env, tmp_path):
    gone = Site(tmp_path / "gone")
    needs = [
        gone.add_nvidia("nvidia-cudnn-cu12", "9.1", "libcudnn.so.9", "cudnn"),
        gone.add_nvidia("nvidia-cusparselt-cu12", "0.6", "libcusparseLt.so.0", "cusparselt"),
        library(tmp_path / "driver/lib/libcuda.so.1"),
    ]
    env.add_torch(
        needs=needs, requires=["nvidia-cudnn-cu12==9.1.0.70", "nvidia-cusparselt-cu12==0.6.2"]
    )
    said = env.check()
    assert codes(said) == ["library-not-installed"]
    assert said["findings"][0]["summary"].endswith(
        "cannot find libcudnn.so.9 and libcusparseLt.so.0."
    )
    commands = said["findings"][0]["commands"] or [step["argv"] for step in said["plan"]["steps"]]
    assert commands[0][0] == str(env.python)


def test_a_library_off_the_path_is_found_once_it_is_on_the_path(env):
    nccl = env.add_nvidia("nvidia-nccl-cu12", "2.21", "libnccl.so.2", "nccl")
    main = library(env.site / "mxnet/libmxnet.so", needs=[nccl], gpu_code=fatbin("sm_80"))
    env.install("mxnet-cu112", "1.9.1", [main])
    said = env.check()
    assert codes(said) == ["library-off-path"]
    assert "Or put its folder on LD_LIBRARY_PATH" in said["findings"][0]["remedy"]
    variables = {"LD_LIBRARY_PATH": str(nccl.parent)}
    assert env.run(f"import ctypes; ctypes.CDLL({str(main)!r})", variables).returncode == 0
    assert env.check(variables=variables)["verdict"] == "ok"


@pytest.mark.parametrize(
    ("search", "variable", "is_broken"),
    [
        ("runpath", "LD_LIBRARY_PATH", True),
        ("rpath", "LD_LIBRARY_PATH", False),
        ("rpath", "LD_PRELOAD", True),
    ],
)
def test_an_old_copy_breaks_only_where_it_wins(env, tmp_path, search, variable, is_broken):
    good = env.add_nvidia("nvidia-nccl-cu12", "2.21.5", "libnccl.so.2", "nccl", defines=["ncclNew"])
    env.add_torch(needs=[good], calls=["ncclNew"], search=search)
    old = library(tmp_path / "cuda-12.1/lib64/libnccl.so.2")
    (tmp_path / "cuda").symlink_to("cuda-12.1")
    variables = {variable: old if variable == "LD_PRELOAD" else f"{tmp_path}/cuda/lib64/:/kept"}
    assert bool(env.run("import torch", variables).returncode) is is_broken
    said = env.check(variables=variables)
    assert codes(said) == ["library-shadowed"] * is_broken
    if is_broken:
        undo = ["unset", variable] if variable == "LD_PRELOAD" else ["export", f"{variable}=/kept"]
        assert said["findings"][0]["commands"] == [undo]


def test_torchs_preload_takes_the_first_wheel_on_sys_path(env, tmp_path):
    good = env.add_nvidia("nvidia-nccl-cu12", "2.21.5", "libnccl.so.2", "nccl", defines=["ncclNew"])
    preload = """import ctypes, glob, sys
def _preload_cuda_deps(required):
    ctypes.CDLL([f for p in sys.path for f in glob.glob(p + "/nvidia/nccl/lib/libnccl.so.*")][0])
_preload_cuda_deps(required=False)
"""
    env.add_torch(needs=[good], calls=["ncclNew"], search="runpath", init=preload)
    old = Site(tmp_path / "other").add_nvidia("nvidia-nccl-cu12", "2.18.1", "libnccl.so.2", "nccl")
    for variables, expected in [
        ({"LD_LIBRARY_PATH": old.parent}, []),
        ({"PYTHONPATH": tmp_path / "other"}, ["library-shadowed"]),
    ]:
        assert bool(env.run("import torch", variables).returncode) is bool(expected)
        assert codes(env.check(variables=variables)) == expected


def test_a_downgraded_wheel(env):
    old = env.add_nvidia("nvidia-nccl-cu12", "2.18.1", "libnccl.so.2", "nccl")
    env.add_torch(needs=[old], calls=["ncclNew"], requires=["nvidia-nccl-cu12==2.21.5"])
    said = env.check()
    assert codes(said) == ["library-wrong-version"]
    assert "NCCL 2.18.1" in said["findings"][0]["summary"]


def test_a_symbol_that_nothing_defines(env):
    env.add_torch(calls=["iJIT_NotifyEvent"])
    assert "undefined symbol: iJIT_NotifyEvent" in env.run("import torch").stderr
    assert codes(env.check()) == ["symbol-undefined"]


@pytest.mark.parametrize(
    ("name", "version", "code"),
    [
        ("libm.so.6", "GLIBC_2.99", "glibc-too-old"),
        ("libstdc++.so.6", "GLIBCXX_3.4.99", "libstdcxx-too-old"),
    ],
)
def test_a_system_library_that_is_too_old(env, tmp_path, name, version, code):
    env.add_torch()
    future = library(tmp_path / name, ["future"], versions={version: ["future"]})
    env.add_extension("my-ops", calls=["future"], needs=[future])
    assert f"`{version}' not found" in env.run("import my_ops").stderr
    assert codes(env.check()) == [code]


@pytest.mark.parametrize(("numpy", "expected"), [("2.0.2", ["built-for-numpy-1"]), ("1.26.4", [])])
def test_a_build_for_numpy_1(env, numpy, expected):
    env.add_torch(numpy="numpy.core._multiarray_umath")
    env.add_numpy(numpy)
    assert codes(env.check()) == expected


def add_onnxruntime(env, gpu, needs=()):
    capi = env.site / "onnxruntime/capi"
    files = [library(capi / "onnxruntime_pybind11_state.abi3.so", strings=["gpu" * 900 * gpu])]
    files.append(
        env.write("onnxruntime/capi/build_and_package_info.py", "cuda_version = '12.8'" * gpu)
    )
    if gpu:
        files.append(
            library(
                capi / "libonnxruntime_providers_cuda.so", needs=needs, gpu_code=fatbin("sm_80")
            )
        )
    env.install("onnxruntime-gpu" if gpu else "onnxruntime", "1.26.0", files)


@pytest.mark.parametrize(
    ("order", "severity"), [((True, False), "error"), ((False, True), "warning")]
)
def test_two_onnxruntimes_fail_when_the_cpu_build_came_last(env, order, severity):
    for gpu in order:
        add_onnxruntime(env, gpu)
    problems = [
        (f["code"], f["severity"], f["subject"])
        for f in env.check()["findings"]
        if f["severity"] != "note"
    ]
    assert problems == [("files-overwritten", severity, "onnxruntime-gpu")]


def test_an_opt_in_preload_is_a_warning(env):
    add_onnxruntime(
        env, True, [env.add_nvidia("nvidia-cublas-cu12", "12.8", "libcublasLt.so.12", "cublas")]
    )
    said = env.check()
    assert (said["verdict"], codes(said, "warning")) == ("ok", ["library-needs-preload"])
    assert env.check("--fail-on", "warning")["verdict"] == "broken"
    assert env.check("--fail-on", "warning", "--ignore", "library-needs-preload")["verdict"] == "ok"


def add_tensorflow(env, cudnn_targets):
    config = '#define TF_CUDA_VERSION "12.5.1"\n#define TF_CUDNN_VERSION "9"\n'
    files = [
        env.write("tensorflow/include/external/local_config_cuda/cuda/cuda/cuda_config.h", config)
    ]
    files.append(
        library(
            env.site / "tensorflow/libtensorflow_framework.so.2",
            runpath="$ORIGIN/../nvidia/all/lib",
        )
    )
    files.append(
        library(env.site / "tensorflow/libtensorflow_cc.so.2", gpu_code=fatbin("sm_70 sm_80"))
    )
    env.install("tensorflow", "2.22.0", files, ['nvidia-cudnn-cu12>=9.10; extra == "and-cuda"'])
    lib = env.site / "nvidia/all/lib"
    for name in ("cudart.so.12", "cublas.so.12", "cufft.so.11", "cusolver.so.11", "cusparse.so.12"):
        library(lib / f"lib{name}")
    cudnn = [
        library(lib / "libcudnn.so.9", rpath="$ORIGIN"),
        library(lib / "libcudnn_ops.so.9", gpu_code=fatbin(cudnn_targets)),
    ]
    env.install("nvidia-cudnn-cu12", "9.29.0.40", cudnn)


def test_a_cudnn_that_dropped_the_gpu(env):
    add_tensorflow(env, "sm_75 sm_80")
    assert env.check(gpu="A100")["verdict"] == "ok"
    assert codes(env.check(gpu="V100")) == ["cudnn-lacks-gpu"]


def test_an_older_cudnn_on_the_path_breaks_what_dlopens_it(env, tmp_path):
    add_tensorflow(env, "sm_80")
    old = library(tmp_path / "old/libcudnn.so.9.1.0", soname="libcudnn.so.9")
    old.with_name("libcudnn.so.9").symlink_to(old.name)
    library(old.with_name("libcudnn_ops.so.9"))
    assert codes(env.check(variables={"LD_LIBRARY_PATH": old.parent})) == ["library-shadowed"]


@pytest.mark.parametrize(
    ("version", "cuda", "expected"),
    [
        ("0.45.0", "12.4", []),
        ("0.45.0", "12.6", ["companion-cuda-differs"]),
        ("0.50.0", "12.6", []),
    ],
)
def test_bitsandbytes_is_judged_by_the_one_library_that_it_loads(
    env, tmp_path, version, cuda, expected
):
    env.add_torch(cuda=cuda)
    absent = library(tmp_path / "libcudart.so.11.0")
    old = library(
        env.site / "bitsandbytes/libbitsandbytes_cuda118.so",
        needs=[absent],
        gpu_code=fatbin("sm_50"),
    )
    new = library(env.site / "bitsandbytes/libbitsandbytes_cuda124.so", gpu_code=fatbin("sm_80"))
    env.install("bitsandbytes", version, [old, new], ["torch"])
    assert codes(env.check()) == expected


def test_libraries_shows_who_wins_and_who_loses(env, tmp_path):
    good = env.add_nvidia("nvidia-nccl-cu12", "2.21.5", "libnccl.so.2", "nccl")
    env.add_torch(needs=[good])
    old = library(tmp_path / "old/libnccl.so.2")
    done = cudawhy(
        "check",
        "--python",
        env.folder,
        "--gpu=T4",
        "--libraries",
        variables={"LD_LIBRARY_PATH": old.parent},
    )
    assert f"{good} (RPATH) loses: {old} (LD_LIBRARY_PATH)" in " ".join(done.stdout.split())


def test_optional_kernels_and_alternatives_only_warn(env, tmp_path):
    env.add_torch()
    kernels = library(
        env.site / "ao/_C_mxfp8.cpython-35-x86_64-linux-gnu.so", gpu_code=fatbin("sm_100a")
    )
    env.install("ao", "1", [kernels, library(env.site / "ao/ops.abi3.so")])
    cores = [
        library(
            env.site / f"codec/core{n}.so",
            needs=[library(tmp_path / f"libavutil.so.{n}")],
            gpu_code=fatbin("sm_80"),
        )
        for n in (5, 6)
    ]
    env.install("codec", "1", cores)
    said = env.check()
    assert (said["verdict"], codes(said, "warning")) == (
        "ok",
        ["part-lacks-gpu", "library-not-installed"],
    )


def test_xgboost_neither_excuses_a_cpu_torch_nor_fails_beside_a_good_one(env):
    env.install(
        "xgboost",
        "3.1",
        [library(env.site / "xgboost/lib/libxgboost.so", gpu_code=fatbin("sm_90"))],
    )
    assert codes(env.check()) == ["gpu-older-than-build"]
    env.add_torch(cuda=None)
    assert codes(env.check()) == ["framework-without-cuda"]


def test_ctranslate2_opens_the_cublas_that_it_names(env):
    main = library(
        env.site / "ctranslate2.libs/libctranslate2-1.so.4",
        gpu_code=fatbin("sm_80"),
        strings=["libcublas.so.12"],
    )
    env.install("ctranslate2", "4.9", [main])
    assert codes(env.check()) == ["library-not-installed"]
    env.add_torch(needs=[env.add_nvidia("nvidia-cublas-cu12", "12.4", "libcublas.so.12", "cublas")])
    assert codes(env.check()) == []


def test_no_plan_mends_what_is_ignored(env):
    env.add_torch("1.12.1", "10.2", "sm_70", numpy="numpy.core._multiarray_umath")
    env.add_numpy("2.0.2")
    said = env.check("--ignore", "arch-unsupported")
    assert (said["plan"], said["findings"][0]["commands"][0][-1]) == (None, "numpy<2")


EXAMPLE = Path(__file__).parents[2] / "examples/torch-on-rtx-3050-ti.json"


def test_no_toolkit_is_advised_for_a_torch_that_the_plan_replaces():
    _, toolkit = report("check", "--snapshot", EXAMPLE, "--build")["findings"]
    assert toolkit["code"] == "toolkit-major-differs"
    assert "10.2" not in toolkit["remedy"]


def test_an_ignored_error_shows_in_the_headline():
    said = report("check", "--snapshot", EXAMPLE, "--ignore", "arch-unsupported")
    assert said["headline"] == "This environment has no other error (1 error ignored)."
