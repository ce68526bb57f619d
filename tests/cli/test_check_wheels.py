"""Layouts of published wheels, in miniature."""

import platform

import pytest

from tests.support.binaries import dll, fatbin, library
from tests.support.cli import codes
from tests.support.environments import C10_SYMBOL, Environment

OTHER_TORCHS_SYMBOL = "_ZN3c104impl3cow23materialize_cow_storageEv"
OPENS_PART = """#include <dlfcn.h>
int cudnnCreate(void) { return !dlopen("%s", RTLD_NOW); }
"""


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env")


def commands(said):
    return [step["argv"] for step in said["plan"]["steps"] if step["argv"]]


def add_torch_with_cudnn_9(env):
    folder = env.site / "nvidia/cudnn/lib"
    files = [library(folder / "libcudnn.so.9", runpath="$ORIGIN")]
    files.append(library(folder / "libcudnn_ops.so.9"))
    env.install("nvidia-cudnn-cu12", "9.5.1.17", files)
    cublas = env.add_nvidia("nvidia-cublas-cu12", "12.4", "libcublas.so.12", "cublas")
    env.add_torch(needs=[files[0], cublas], requires=["nvidia-cudnn-cu12==9.5.1.17"])
    return folder


def add_ctranslate2(env, cudnn, part):
    folder = env.site / "ctranslate2.libs"
    shim = library(folder / f"libcudnn-463fd6d5.so.{cudnn}", source=OPENS_PART % part)
    main = library(
        folder / "libctranslate2-1.so.4",
        needs=[shim],
        rpath="$ORIGIN/nowhere",
        gpu_code=fatbin("sm_80"),
        strings=["libcublas.so.12"],
    )
    module = library(
        env.site / "ctranslate2/_ext.so", needs=[main], rpath=f"$ORIGIN/../{folder.name}"
    )
    env.install("ctranslate2", "4.5.0", [module, main, shim])
    return f"import torch, ctypes; exit(ctypes.CDLL('{module}').cudnnCreate())"


def test_a_renamed_cudnn_shim_must_find_its_parts(env):
    folder = add_torch_with_cudnn_9(env)
    convolve = add_ctranslate2(env, "9.1.0", "libcudnn_ops.so.9")
    assert codes(env.check(), "warning") == ["library-off-path"]  # translation needs no cuDNN
    env.install("faster-whisper", "1.1.0")
    assert env.run(convolve).returncode == 1
    said = env.check()
    assert codes(said) == ["library-off-path"]
    assert [command[2:5] for command in commands(said)] == [["cudawhy", "fix", "--apply"]]
    assert env.run(convolve, {"LD_LIBRARY_PATH": folder}).returncode == 0
    mended = env.check(variables={"LD_LIBRARY_PATH": folder})
    assert codes(mended) == codes(mended, "warning") == []


def test_no_advice_takes_its_cudnn_from_a_working_framework(env):
    add_torch_with_cudnn_9(env)
    add_ctranslate2(env, "8.9.7", "libcudnn_ops_infer.so.8")
    env.install("faster-whisper", "1.0.3")
    assert commands(env.check())[0][-1] == "ctranslate2>=4.6.3,<5"
    env.install("whisperx", "3.3.1", requires=["ctranslate2<=4.5.0"])
    said = env.check()
    assert codes(said) == ["library-not-installed"]
    assert not said["findings"][0]["commands"]
    assert [command[2:5] for command in commands(said)] == [["cudawhy", "fix", "--apply"]]
    assert "nvidia-cudnn-cu12==8.9.7.29 in a folder of its own" in said["findings"][0]["remedy"]


def test_bitsandbytes_has_a_twin_for_old_gpus(env):
    env.add_torch(cuda="12.1")
    stem = env.site / "bitsandbytes/libbitsandbytes_cuda121"
    files = [library(f"{stem}.so", gpu_code=fatbin("sm_75 sm_80"))]
    files.append(library(f"{stem}_nocublaslt.so", gpu_code=fatbin("sm_70 sm_75 sm_80")))
    env.install("bitsandbytes", "0.41.1", files)
    said = env.check(gpu="V100")
    assert codes(said) == codes(said, "warning") == []
    assert codes(env.check(gpu="GTX 1080")) == ["gpu-older-than-build"]


@pytest.mark.parametrize(("torch", "fails"), [("2.14.0", False), ("2.8.0", False), ("2.9.1", True)])
def test_of_one_library_for_each_torch_only_the_installed_one_counts(env, torch, fails):
    env.add_torch(torch)
    c10 = env.site / "torch/lib/libc10.so"
    files = [
        library(env.site / f"addon/libaddon_torch{tag}-cuda.so", calls=[symbol], needs=[c10])
        for tag, symbol in (("28", C10_SYMBOL), ("29", OTHER_TORCHS_SYMBOL))
    ]
    env.install("addon", "0.1", files, ["torch"])
    assert codes(env.check()) == ["companion-symbol-missing"] * fails


def add_ops(env, **optional):
    c10 = env.site / "torch/lib/libc10.so"
    core = library(env.site / "ops/_C.so", needs=[c10], gpu_code=fatbin("sm_80"))
    extra = library(env.site / "ops/_C_extra.so", needs=[c10], **optional)
    env.install("ops", "1.0", [core, extra], ["torch"])


def test_a_symbol_that_only_an_optional_library_lacks_is_a_warning(env):
    env.add_torch()
    add_ops(env, calls=[OTHER_TORCHS_SYMBOL], gpu_code=fatbin("sm_80"))
    said = env.check()
    assert (codes(said), codes(said, "warning")) == ([], ["companion-symbol-missing"])


@pytest.mark.parametrize(("targets", "warns"), [("sm_90a sm_100f", False), ("sm_90", True)])
def test_a_fast_path_for_another_generation_is_no_fault(env, targets, warns):
    env.add_torch()
    add_ops(env, gpu_code=fatbin(targets))
    assert codes(env.check(), "warning") == ["part-lacks-gpu"] * warns


def test_a_companion_for_a_later_minor_shares_its_frameworks_old_driver(env):
    env.add_torch("2.14.0", "13.0", "sm_80")
    env.add_extension("torchvision", "0.29.2", local="cu132")
    assert codes(env.check(driver="550.54.15")) == ["driver-older-than-runtime"]


def test_torch_needs_nvrtc_for_some_operators(env, tmp_path):
    info = env.add_torch()
    absent = library(tmp_path / "libnvrtc.so.12")
    library(env.site / "torch/lib/libcaffe2_nvrtc.so", needs=[absent])
    with (info / "RECORD").open("a") as record:
        record.write("torch/lib/libcaffe2_nvrtc.so,,\n")
    said = env.check()
    assert (codes(said), codes(said, "warning")) == ([], ["library-not-installed"])


def test_a_published_wheel_with_a_local_tag_is_not_to_be_rebuilt(env):
    env.add_torch()
    info = env.add_extension("torchaudio", "2.1.0", requires=["torch==2.1.0"])
    (info / "WHEEL").write_text("Tag: cp310-cp310-linux_x86_64\n")
    assert env.check()["findings"][0]["remedy"].startswith("Install torchaudio 2.5.1")


@pytest.mark.parametrize(("cudnn", "fails"), [("9.1.0.70", True), ("9.10.2.21", False)])
def test_jax_needs_the_cudnn_that_its_plugin_declares(env, cudnn, fails):
    system = env.site / "system"
    env.add_nvidia("nvidia-cudnn-cu12", cudnn, "libcudnn.so.9", "cudnn", runpath=system)
    for name in ("cudart.so.12", "cublas.so.12", "cufft.so.11", "cusolver.so.11"):
        library(system / f"lib{name}")
    library(system / "libcusparse.so.12")
    library(system / "libcudnn_ops.so.9")
    files = [
        library(
            env.site / "jax_plugins/xla_cuda12/xla_cuda_plugin.so",
            gpu_code=fatbin("sm_80"),
            rpath=f"{env.site}/nvidia/cudnn/lib:{system}",
        ),
        env.write("jax_plugins/xla_cuda12/__init__.py"),  # an old one names no library
    ]
    env.install("jax-cuda12-pjrt", "0.12.1", files)
    wanted = 'nvidia-cudnn-cu12<10.0,>=9.10.2.21; extra == "with-cuda"'
    env.install("jax-cuda12-plugin", "0.12.1", [], ["jax-cuda12-pjrt==0.12.1", wanted])
    said = env.check()
    assert codes(said) == ["library-wrong-version"] * fails
    assert not fails or commands(said)[0][-1].startswith("nvidia-cudnn-cu12==9.")


@pytest.mark.parametrize(("floor", "fails"), [("2.0", True), ("1.27", False)])
def test_a_cupy_for_numpy_2_alone_does_not_import_with_numpy_1(env, floor, fails):
    env.install("cupy-cuda12x", "14.3.0", [env.write("cupy/__init__.py")], [f"numpy>={floor}"])
    env.add_numpy("1.26.4")
    said = env.check()
    assert codes(said) == ["numpy-out-of-range"] * fails
    assert not fails or commands(said)[0][-1] == "numpy>=2.0"


@pytest.mark.parametrize(
    ("symbol", "torch", "machine", "rebuilt"),
    [
        ("aoti_torch_abi_version", ("2.5.1", "12.4"), {"gpu": "RTX 5090"}, False),
        ("aoti_torch_abi_version", ("2.14.0", "13.0"), {"driver": "470.82.01"}, True),
        (C10_SYMBOL, ("2.5.1", "12.4"), {"gpu": "RTX 5090"}, True),
    ],
)
def test_the_stable_interface_outlives_an_upgrade_of_torch(env, symbol, torch, machine, rebuilt):
    env.add_torch(*torch, "sm_80", defines=[C10_SYMBOL, "aoti_torch_abi_version"])
    env.add_extension("launcher", targets="", calls=[symbol])
    steps = env.check(**machine)["plan"]["steps"]
    assert any("launcher came as a wheel" in step["why"] for step in steps) == rebuilt
    assert not any("--no-binary" in step["argv"] for step in steps)


def test_a_library_may_come_through_a_chain_of_requirements(env):
    nvrtc = env.add_nvidia("nvidia-cuda-nvrtc-cu12", "12.9", "libnvrtc.so.12", "cuda_nvrtc")
    env.install("cuda-toolkit", "12.9", [], ['nvidia-cuda-nvrtc-cu12; extra == "nvrtc"'])
    frames = library(env.site / "frames/libframes.so", needs=[nvrtc], gpu_code=fatbin("sm_80"))
    env.install("libframes", "1", [], ['cuda-toolkit[nvrtc]; extra == "test"'])
    env.install("frames", "1", [frames], ["libframes"])
    assert codes(env.check()) == ["library-off-path"]
    env.install("libframes", "1", [], ["cuda-toolkit[nvrtc]"])
    assert codes(env.check()) == []


@pytest.mark.parametrize("requires", [[], ["tensorflow"]])
def test_operators_for_a_framework_that_is_optional_do_not_need_it(env, tmp_path, requires):
    core = library(env.site / "mesh/libmesh.so", gpu_code=fatbin("sm_80"), strings=["x" * 9000])
    framework = library(tmp_path / "libtensorflow_framework.so.2")
    operators = library(env.site / "mesh/tf_ops.so", needs=[framework], gpu_code=fatbin("sm_80"))
    env.install("mesh", "1", [core, operators], requires)
    assert codes(env.check()) == ["companion-without-framework"] * len(requires)


@pytest.mark.parametrize(("major", "errors"), [("12", []), ("11", ["library-off-path"])])
def test_importing_torch_lends_onnxruntime_only_its_own_cuda(env, major, errors):
    env.add_torch(cuda="12.1")
    cublas = env.add_nvidia(f"nvidia-cublas-cu{major}", major, f"libcublas.so.{major}", "cublas")
    provider = env.site / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    library(provider, needs=[cublas], gpu_code=fatbin("sm_80"))
    env.install("onnxruntime-gpu", "1.18.1", [provider])
    assert codes(env.check()) == errors


@pytest.mark.parametrize(
    ("general", "gpu", "errors"),
    [
        ("sm_70 sm_75 sm_80", "GTX 1080", ["gpu-older-than-build"]),
        ("sm_70 sm_75 sm_80", "H100", ["gpu-newer-than-build"]),
        ("sm_70 sm_75 sm_80", "A100", []),
        ("sm_90a", "A100", []),  # no list was given, so the default's file has the general kernels
    ],
)
def test_one_file_with_nvccs_default_target_serves_no_gpu(env, general, gpu, errors):
    code = fatbin(general, general, "sm_52 compute_52")
    env.install("ops", "1.0", [library(env.site / "ops/_C.so", gpu_code=code)])
    assert codes(env.check(gpu=gpu)) == errors


def test_numba_that_came_with_a_cpu_library_is_not_judged(env):
    env.install("numba", "0.60.0")
    assert env.check()["verdict"] != "undecided"
    env.install("shap", "0.46.0", requires=["numba"])
    said = env.check(gpu="T4", driver="470.256.02")
    assert (said["verdict"], said["findings"]) == ("undecided", [])
    assert "shap requires it" in said["unknowns"][0]["why"]
    booster = library(env.site / "xgboost/lib/libxgboost.so", gpu_code=fatbin("sm_75"))
    env.install("xgboost", "2.0.3", [booster])
    assert env.check(gpu="T4", driver="470.256.02")["verdict"] == "ok"


@pytest.mark.parametrize(("name", "is_optional"), [("chat", True), ("chat-gpu", False)])
def test_a_cuda_backend_beside_cpu_ones_is_optional_beside_a_framework(env, name, is_optional):
    files = [library(env.site / "chat/lib/avx2/libchat.so")]
    files.append(library(env.site / "chat/lib/cuda/libchat.so", gpu_code=fatbin("sm_90")))
    env.install(name, "1.0", files)
    assert codes(env.check()) == ["gpu-older-than-build"]
    env.add_torch()
    said = env.check()
    assert codes(said) == ["gpu-older-than-build"] * (not is_optional)
    assert codes(said, "warning") == ["part-lacks-gpu"] * is_optional


def test_a_windows_library_in_a_linux_install_is_not_loaded(env):
    files = [library(env.site / "chat/libchat.so", gpu_code=fatbin("sm_80"))]
    files.append(dll(env.site / "chat/chat.dll", ["cudart64_12.dll"], fatbin("sm_80")))
    env.install("chat", "1.0", files)
    said = env.check()
    assert codes(said) == codes(said, "warning") == []


def test_torchao_works_without_its_kernels(env):
    env.add_torch()
    env.add_extension("torchao", "0.9.0", "sm_80 sm_86", requires=())
    assert codes(env.check(), "warning") == []
    said = env.check(gpu="T4")
    assert (codes(said), codes(said, "warning")) == ([], ["part-lacks-gpu"])


@pytest.mark.parametrize("has_symbol", [True, False])
def test_the_nccl_of_another_cuda_stops_torch_only_if_it_lacks_a_symbol(env, has_symbol):
    nccl = env.add_nvidia("nvidia-nccl-cu12", "2.27.5", "libnccl.so.2", "nccl", defines=["ncclA"])
    env.add_torch(needs=[nccl], calls=["ncclA"], requires=["nvidia-nccl-cu12==2.27.5"])
    symbols = ["ncclB", *["ncclA"] * has_symbol]
    env.add_nvidia("nvidia-nccl-cu13", "2.32.7", "libnccl.so.2", "nccl", defines=symbols)
    assert (env.run("import torch").returncode == 0) == has_symbol
    said = env.check()
    assert "files-overwritten" in codes(said, "warning" if has_symbol else "error")
    assert said["verdict"] == ("ok" if has_symbol else "broken")


def test_a_requirement_for_all_but_macos_holds_on_linux(env):
    env.add_torch()
    env.add_extension("ops", requires=['torch<2.5; platform_system != "Darwin"'])
    assert codes(env.check()) == ["companion-version-differs"]


@pytest.mark.parametrize(("origin", "source"), [("", "ops==1.0"), ("file:///src/ops", ".")])
def test_a_wheel_with_a_local_tag_may_have_come_by_its_name(env, origin, source):
    env.add_torch()
    info = env.add_extension("ops", calls=[OTHER_TORCHS_SYMBOL])
    (info / "WHEEL").write_text("Tag: py3-none-linux_x86_64\n")
    (info / "REQUESTED").touch()
    if origin:
        (info / "direct_url.json").write_text(f'{{"url": "{origin}"}}')
    assert commands(env.check())[-1][-1] == source


@pytest.mark.parametrize(("torch", "fails"), [("2.2.1", False), ("2.2.2", True)])
def test_dgl_needs_a_library_for_this_very_torch(env, torch, fails):
    env.add_torch(torch)
    files = [library(env.site / "dgl/libdgl.so")]
    for release in ("2.0.0", "2.2.1"):
        files.append(library(env.site / f"dgl/graphbolt/libgraphbolt_pytorch_{release}.so"))
    env.write("dgl/distributed/dist_graph.py", "from .. import backend as F, graphbolt as gb\n")
    env.install("dgl", "2.1.0", files)
    said = env.check()
    assert codes(said) == ["companion-version-differs"] * fails
    assert codes(said, "warning") == ["companion-without-cuda"] * (not fails)


@pytest.mark.parametrize("is_loaded", [True, False])
def test_cupy_13_may_use_what_torch_has_loaded(env, is_loaded):
    nvrtc = env.add_nvidia("nvidia-cuda-nvrtc-cu12", "12.4", "libnvrtc.so.12", "cuda_nvrtc")
    env.add_torch(needs=[nvrtc] * is_loaded)
    files = [library(env.site / "cupy_backends/cuda/libs/nvrtc.so")]
    files.append(env.write("cupy/.data/_wheel.json", '{"cuda": "12.x"}'))
    env.install("cupy-cuda12x", "13.4.1", files)
    said = env.check()
    assert codes(said) == ["library-off-path"] * (not is_loaded)
    assert ("library-needs-preload" in codes(said, "warning")) == is_loaded


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86 libraries")
def test_x86_files_get_no_ok_for_an_arm_only_gpu(env):
    env.install("ops", "1.0", [library(env.site / "ops/_C.so", gpu_code=fatbin("sm_90"))])
    said = env.check(gpu="GH200")
    assert said["verdict"] == "undecided"
    assert "only with an Arm processor" in said["unknowns"][0]["why"]
    assert not env.check(gpu="H200")["unknowns"]
