"""The binaries and files of the stack's members that have no part in GPU work."""

import shutil

import pytest

from tests.support.binaries import fatbin, library
from tests.support.cli import report as report_of
from tests.support.environments import LOADS, Environment, Site

NUMPY_1 = ["numpy.core._multiarray_umath", "numpy.core.multiarray failed to import"]
CYTHON = ["numpy.core.multiarray failed to import", "flatiter"]
PYBIND11 = ["numpy.core.multiarray", "_ARRAY_API", "pybind11 numpy support requires numpy >= 1.7.0"]


def numpy_2(least):
    stated = f"module was compiled against NumPy C-API version 0x%x (NumPy {least}) but"
    return ["numpy._core._multiarray_umath", *NUMPY_1, stated]


@pytest.fixture
def env(tmp_path):
    made = Environment(tmp_path / "env")
    made.add_torch()
    made.add_numpy("2.1.0")
    return made


def add(env, name, modules, init="", version="1.0", package=None, requires=("numpy",), others=()):
    """`modules` has the options of `library` for each extension."""
    package = package or name
    files = [library(env.site / package / f"{m}.abi3.so", **modules[m]) for m in modules]
    files.append(env.write(f"{package}/__init__.py", init))
    env.install(name, version, [*files, *others], requires)
    return files


def found(report):
    return [(f["severity"], f["code"], f["subject"]) for f in report["findings"]]


def advice(report):
    """All that the first finding and the plan tell the reader to do."""
    first, steps = report["findings"][0], (report["plan"] or {}).get("steps", [])
    commands = [*first.get("commands", []), *(step["argv"] for step in steps)]
    return " ".join([first["remedy"], first.get("snippet") or "", *map(" ".join, commands)])


def elsewhere(env, name):
    """A library to link against, which no search finds."""
    return library(env.folder / "unsearched" / name)


@pytest.mark.parametrize("strings", [NUMPY_1, CYTHON])
@pytest.mark.parametrize("requires", [("numpy",), ()])
def test_an_extension_for_numpy_1_fails_under_numpy_2(env, strings, requires):
    add(env, "vision", {"_core": {"strings": strings}}, "from . import _core", requires=requires)
    report = env.check()
    assert found(report) == [("error", "built-for-numpy-1", "vision")]
    assert report["findings"][0]["evidence"][0]["source"] == "vision/_core.abi3.so"
    assert "numpy==1.26" in advice(report)


@pytest.mark.parametrize(
    ("init", "severity"),
    [
        ("from ._fast import f", "error"),
        ("try:\n    import vision._fast\nexcept ImportError:\n    raise", "error"),
        ("from .inner import f", "error"),
        ("try:\n    from . import _fast\nexcept ImportError:\n    pass", "warning"),
        ("def later():\n    from . import _fast", "warning"),
        ("this is no Python", "warning"),
    ],
)
def test_one_of_several_extensions_counts_if_the_import_needs_it(env, init, severity):
    inner = env.write("vision/inner.py", "from vision._fast import f")
    add(env, "vision", {"_fast": {"strings": NUMPY_1}, "_a": {}, "_b": {}}, init, others=[inner])
    assert found(env.check()) == [(severity, "built-for-numpy-1", "vision")]


def test_old_pybind11_imports_so_it_is_a_warning(env):
    add(env, "contours", {"_core": {"strings": PYBIND11}}, "from . import _core")
    report = env.check()
    assert found(report) == [("warning", "built-for-numpy-1", "contours")]
    assert "wrong results" in report["findings"][0]["summary"]


def test_old_cython_in_a_build_for_numpy_2_is_no_fault(env):
    modules = {"_a": {"strings": CYTHON}, "deep/_b": {"strings": numpy_2("1.19")}}
    add(env, "vision", modules, "from . import _a")
    assert found(env.check()) == []


@pytest.mark.parametrize(("least", "fails"), [("1.23", False), ("2.1", False), ("2.3", True)])
def test_an_extension_may_need_a_newer_numpy(env, least, fails):
    add(env, "arrow", {"lib": {"strings": numpy_2(least)}}, "import arrow.lib")
    report = env.check()
    assert found(report) == [("error", "built-for-newer-numpy", "arrow")] * fails
    assert not fails or "numpy>=2.3" in advice(report)


def test_numba_must_suit_numpy_beside_a_framework_too(env):
    env.install("numba", "0.60.0", [env.write("numba/__init__.py")], ["numpy<2.1,>=1.22"])
    assert found(env.check()) == [("error", "numpy-out-of-range", "numba")]


def test_a_system_library_that_the_import_needs(env):
    needs = {"needs": [elsewhere(env, "libGL.so.77")]}
    add(env, "opencv-python", {"_Cv": needs}, LOADS, "4.10.0.84", "cv2")
    assert "libGL.so.77: cannot open" in env.run("import cv2").stderr
    report = env.check()
    assert found(report) == [("error", "system-software-missing", "opencv-python")]
    assert "libGL.so.77" in report["findings"][0]["summary"]
    assert "opencv-python-headless" in advice(report)
    assert any(name in advice(report) for name in ("libgl1", "mesa-libGL"))
    on_path = {"LD_LIBRARY_PATH": env.folder / "unsearched"}
    assert found(env.check(variables=on_path)) == []


def test_an_optional_plugin_and_a_package_outside_the_stack_may_lack_libraries(env):
    needs = {"needs": [elsewhere(env, "libtbb.so.77")]}
    add(env, "vision", {"_core": {}, "_other": {}, "tbbpool": needs}, "from . import _core")
    add(env, "unrelated", {"_core": needs}, "from . import _core", requires=())
    assert found(env.check()) == []


def test_a_library_that_only_torch_brings(tmp_path):
    env = Environment(tmp_path / "env")
    env.add_numpy("2.1.0")
    openmp = env.add_nvidia("openmp", "1.0", "libgomp.so.77", "openmp")
    env.add_torch(needs=[openmp])
    add(env, "boost", {"_Core": {"needs": [openmp]}}, LOADS)
    assert env.run("import boost").returncode and not env.run("import torch, boost").returncode
    report = env.check()
    assert found(report) == [("warning", "library-needs-preload", "boost")]
    assert "only if torch is imported first" in report["findings"][0]["summary"]
    assert "import torch\nimport boost" in advice(report)


def test_a_system_library_that_is_too_old(env):
    path = env.folder / "unsearched/libstdc++.so.77"
    library(path, ["f"], versions={"GLIBCXX_3.4.30": ["f"]})
    linked = {"calls": ["f"], "needs": [path], "runpath": str(path.parent)}
    add(env, "science", {"_Core": linked}, LOADS)
    library(path, ["f"], versions={"GLIBCXX_3.4.28": ["f"]})
    assert "GLIBCXX_3.4.30' not found" in env.run("import science").stderr
    assert found(env.check()) == [("error", "libstdcxx-too-old", "science")]


def test_a_folder_of_libraries_that_is_gone(env):
    blas = library(env.site / "science.libs/libopenblas-0123abcd.so")
    linked = {"needs": [blas], "rpath": "$ORIGIN/../science.libs"}
    add(env, "science", {"_Core": linked}, LOADS, others=[blas])
    assert found(env.check()) == []
    shutil.rmtree(blas.parent)
    report = env.check()
    assert found(report) == [("error", "file-missing", "science")]
    assert "science==1.0" in advice(report)


@pytest.mark.parametrize(
    ("name", "files"),
    [("imaging", ["PIL/__init__.py", "PIL/Image.py"]), ("nvidia-ml-py", ["pynvml.py"])],
)
def test_the_removal_of_a_rival_takes_the_shared_files(env, name, files):
    paths = [env.write(path, "x = 1") for path in files]
    env.install(name, "1.0", paths, ["numpy"])
    for path in paths:
        path.unlink()
    report = env.check()
    assert found(report) == [("error", "file-missing", name)]
    assert f"{name}==1.0" in advice(report)


def test_stray_packages_and_namespaces_may_be_gone(env):
    gone = [env.write("tests/__init__.py"), env.write("space/__init__.py")]
    env.install("member", "1.0", [*gone, env.write("space/member.py")], ["numpy"])
    for path in gone:
        path.unlink()
    assert found(env.check()) == []


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("4.10", "4.10", []),
        ("4.8", "4.10", []),
        ("4.10", "4.8", [("warning", "files-overwritten", "opencv-python")]),
    ],
)
def test_overlap_is_a_fault_only_if_the_older_release_is_on_top(env, first, last, expected):
    for name, version in (("opencv-python", first), ("opencv-python-headless", last)):
        strings = NUMPY_1 if version == first == "4.8" else numpy_2("1.19")
        options = {"strings": [*strings, "x" * 5000 * len(version)]}
        add(env, name, {"cv2": options}, f"version = '{version}'", version, "cv2")
    assert found(env.check()) == expected


def test_tensorrts_bindings_need_their_libraries(env):
    nvinfer = library(env.site / "tensorrt_libs/libnvinfer.so.10")
    modules, init = {"tensorrt": {"needs": [nvinfer]}}, "from .tensorrt import *"
    add(env, "tensorrt-cu12-bindings", modules, init, "10.7.0", "tensorrt_bindings", ())
    info = env.install("tensorrt-cu12-libs", "10.7.0", [nvinfer])
    assert env.check()["verdict"] == "ok"
    shutil.rmtree(info), nvinfer.unlink()
    report = env.check()
    assert found(report) == [("error", "library-not-installed", "tensorrt-cu12-bindings")]
    assert "tensorrt-cu12-libs==10.7.0" in advice(report)


def test_a_cuda_library_that_a_binary_only_names_is_a_warning(env):
    names = ["libcutensor.so.77", "libcutensor.so.78"]
    add(env, "solver", {"_core": {"gpu_code": fatbin("sm_80"), "strings": names}})
    report = env.check()
    assert found(report) == [("warning", "library-not-installed", "solver")]
    assert "libcutensor.so.78" in report["findings"][0]["summary"]
    env.add_nvidia("cutensor-cu12", "2.0", names[0], "cutensor")
    assert found(env.check()) == []


def test_numba_looks_for_libdevice_only_under_cuda_home(tmp_path):
    env, home = Environment(tmp_path / "env"), tmp_path / "cuda"
    env.install("numba", "0.60.0", [env.write("numba/cuda/cuda_paths.py", "libdevice")])
    library(home / "nvvm/lib64/libnvvm.so")
    report = env.check(variables={"CUDA_HOME": home})
    assert found(report) == [("error", "cuda-tool-missing", "numba")]
    assert "numba-cuda[cu12]" in advice(report)
    (home / "nvvm/libdevice").mkdir()
    (home / "nvvm/libdevice/libdevice.10.bc").touch()
    assert found(env.check(variables={"CUDA_HOME": home})) == []


def test_whisper_needs_the_ffmpeg_program(env, tmp_path):
    audio = env.write("whisper/audio.py", "def log_mel_spectrogram(): ...")
    env.install("openai-whisper", "1.0", [audio], ["torch"])
    path = {"PATH": tmp_path}
    report = env.check(variables=path)
    assert found(report) == [("error", "system-software-missing", "openai-whisper")]
    assert "install -y ffmpeg" in advice(report)
    env.install("speech", "1.0", requires=["openai-whisper"])
    assert found(env.check(variables=path))[0][0] == "warning"
    (tmp_path / "ffmpeg").touch()
    assert found(env.check(variables=path)) == []


def test_torchcodec_needs_any_one_release_of_ffmpeg(env):
    releases = [elsewhere(env, f"libavcodec.so.{number}") for number in (77, 78)]
    c10 = env.site / "torch/lib/libc10.so"
    cores = [
        library(env.site / f"torchcodec/libtorchcodec_core{number}.so", needs=[c10, codec])
        for number, codec in enumerate(releases)
    ]
    env.install("torchcodec", "0.7.0", [*cores, env.write("torchcodec/__init__.py")])
    report = env.check()
    assert found(report) == [("error", "system-software-missing", "torchcodec")]
    assert "FFmpeg's shared libraries" in report["findings"][0]["summary"]
    releases[0].unlink()
    assert found(env.check(variables={"LD_LIBRARY_PATH": releases[1].parent})) == []


def test_a_cpu_build_that_came_as_a_dependency_is_not_mentioned(env):
    binding = library(env.site / "onnxruntime/capi/onnxruntime_pybind11_state.so")
    env.install("onnxruntime", "1.20.0", [binding, env.write("onnxruntime/__init__.py")])
    assert found(env.check()) == [("warning", "framework-without-cuda", "onnxruntime")]
    env.install("transcriber", "1.0", requires=["onnxruntime>=1.14"])
    assert found(env.check()) == []


def test_jax_needs_ptxas(tmp_path):
    root = Site(tmp_path / "root/usr/lib/python3.11/site-packages")
    library(tmp_path / "root/usr/lib/libc.so.6", flags=["-nostdlib"])
    library(tmp_path / "root/usr/bin/python3.11", flags=["-nostdlib"])
    (tmp_path / "root/usr/bin/python3").symlink_to("python3.11")
    nvcc = 'nvidia-cuda-nvcc-cu12>=12.6.85; extra == "with-cuda"'
    root.install("jax-cuda12-plugin", "0.6.2", requires=[nvcc])
    arguments = ("check", "--root", tmp_path / "root", "--gpu", "A100")
    lacking = report_of(*arguments)
    assert found(lacking) == [("error", "cuda-tool-missing", "jax-cuda12-plugin")]
    assert "ptxas" in lacking["findings"][0]["summary"]
    assert "nvidia-cuda-nvcc-cu12>=12.6.85" in advice(lacking)
    root.write("nvidia/cuda_nvcc/bin/ptxas")
    assert found(report_of(*arguments)) == [("warning", "cuda-tool-missing", "jax-cuda12-plugin")]
    root.write("nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc")
    assert found(report_of(*arguments)) == []


def test_many_packages_that_miss_one_folder_get_one_fix(tmp_path):
    many = Environment(tmp_path / "many")
    cufft = many.add_nvidia("nvidia-cufft-cu12", "11.2.1.3", "libcufft.so.11", "cufft")
    for name in (f"kernels{number}" for number in range(12)):
        own = library(many.site / name / "k.so", needs=[cufft], gpu_code=fatbin("sm_80"))
        many.install(name, "1.0", [own])
    (step,) = many.check()["plan"]["steps"]
    assert str(cufft.parent) in " ".join([*step["argv"], step["snippet"]])
