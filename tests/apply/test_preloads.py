"""A library is installed and made findable in one round, as the real loader confirms."""

import shutil
import subprocess

import pytest

from tests.support.binaries import fatbin, library
from tests.support.cli import codes, cudawhy, report
from tests.support.environments import LOADS, Environment, other_python
from tests.support.index import TOOL_PATH, Venv, tree

MACHINE = ("--gpu", "A100", "--driver", "580.95.05")
CUBLAS = "libcublas.so.12"
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


def add_engine(env, *needs):
    """A package of which nothing is on record, and that says nowhere where its libraries are."""
    files = [library(env.site / "engine/_C.so", needs=needs, gpu_code=fatbin("sm_80"))]
    env.install("engine", "1.0", [*files, env.write("engine/__init__.py", LOADS)], installer="uv")


def fix(env, *options):
    return report("fix", "--python", env.folder, *MACHINE, *options)


def error_of(env, program):
    return env.run(program, NO_BYTECODE).stderr


def is_loaded_after(env, program, name=CUBLAS):
    return name in env.run(f"{program}; print(open('/proc/self/maps').read())", NO_BYTECODE).stdout


def with_hook(env):
    """cuBLAS needs a library of another wheel, and has no path to it."""
    needed = env.add_nvidia("nvidia-nvjitlink-cu12", "12.4", "libnvJitLink.so.12", "nvjitlink")
    add_engine(env, env.add_nvidia("nvidia-cublas-cu12", "12.4", CUBLAS, "cublas", needs=[needed]))
    assert CUBLAS in error_of(env, "import engine")
    assert fix(env, "--apply", "--yes")["verdict"] == "ok"
    return env


@pytest.fixture
def hooked(tmp_path):
    return with_hook(Environment(tmp_path / "env"))


@pytest.mark.parametrize("how", ["uv", "pip", "pasted"])
def test_a_missing_library_is_installed_found_and_taken_back(how, tmp_path, index):
    env, cublas = Environment(tmp_path / "env"), library(tmp_path / CUBLAS)
    index.add("nvidia-cublas-cu12", "12.9", {f"nvidia/cublas/lib/{CUBLAS}": cublas.read_bytes()})
    add_engine(env, cublas)
    if how == "pip":
        Venv(env.folder).add_pip()
    before = tree(env.site)
    if how == "pasted":
        for step in fix(env)["plan"]["steps"]:
            subprocess.run([shutil.which(step["argv"][0], path=TOOL_PATH), *step["argv"][1:]])
    else:
        applied = fix(env, "--apply", "--yes")
        assert "LD_LIBRARY_PATH" not in str(applied["plan"])
    assert not error_of(env, "import engine")
    assert env.check()["verdict"] == "ok"

    assert fix(env, "--undo")["verdict"] == "ok"
    assert CUBLAS in error_of(env, "import engine")
    assert how == "pasted" or tree(env.site) == before


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_another_major_goes_aside_and_the_framework_keeps_its_own(installer, tmp_path, index):
    env = Environment(tmp_path / "env")
    nine = env.add_nvidia(
        "nvidia-cudnn-cu12", "9.1.0.70", "libcudnn.so.9", "cudnn", runpath="$ORIGIN"
    )
    library(nine.with_name("libcudnn_ops.so.9"))
    env.add_torch(needs=[nine], requires=["nvidia-cudnn-cu12==9.1.0.70"])
    eight = [library(tmp_path / name) for name in ("libcudnn.so.8", "libcudnn_ops_infer.so.8")]
    files = {f"nvidia/cudnn/lib/{path.name}": path.read_bytes() for path in eight}
    index.add("nvidia-cudnn-cu12", "8.9.7.29", files)
    add_engine(env, eight[0])
    if installer == "pip":
        Venv(env.folder).add_pip()
    before = tree(env.site)

    assert fix(env)["plan"]["builds"][0]["version"] == "8.9.7.29"
    assert fix(env, "--apply", "--yes")["verdict"] == "ok"
    assert Venv(env.folder).packages()["nvidia-cudnn-cu12"] == "9.1.0.70"
    assert is_loaded_after(env, "import engine", "_infer")
    assert not error_of(env, "import engine, torch")
    assert fix(env, "--undo")["verdict"] == "ok"
    assert tree(env.site) == before


def test_only_an_import_of_the_package_loads_anything(hooked):
    assert is_loaded_after(hooked, "import engine")
    assert is_loaded_after(hooked, "import importlib; importlib.import_module('engine')")
    assert not is_loaded_after(hooked, "import json")
    assert not is_loaded_after(hooked, "import importlib.util as u; assert u.find_spec('engine')")
    assert hooked.run("import sys; print('ctypes' in sys.modules)").stdout == "False\n"


def test_the_hook_follows_a_moved_environment_and_a_moved_library(hooked, tmp_path):
    (hooked.site / "nvidia/cublas").rename(hooked.site / "nvidia/cu12")
    python = hooked.folder.rename(tmp_path / "moved") / "bin/python"
    assert subprocess.run([python, "-c", "import engine"]).returncode == 0


def test_without_its_library_the_hook_is_silent_and_check_is_not_fooled(hooked):
    shutil.rmtree(hooked.site / "nvidia/nvjitlink")
    shutil.rmtree(next(hooked.site.glob("nvidia_nvjitlink*")))
    error = error_of(hooked, "import engine")
    assert CUBLAS in error and "_cudawhy" not in error
    assert hooked.check()["verdict"] == "broken"


@pytest.mark.parametrize("text", ["", "import _cudawhy_preload_1; _cudawhy_preload_1.before(1, 2)"])
def test_a_spoiled_hook_counts_for_nothing(hooked, text):
    (hooked.site / "cudawhy-engine.pth").write_text(text)
    assert codes(hooked.check()) == ["library-off-path"]


def test_the_hook_runs_on_python_3_6(tmp_path):
    env = with_hook(Environment(tmp_path / "env", other_python("3.6")))
    assert not error_of(env, "import engine")


def test_the_installer_is_heard_only_when_it_fails(tmp_path, index):
    env, cublas = Environment(tmp_path / "env"), library(tmp_path / CUBLAS)
    add_engine(env, cublas)
    apply = ("fix", "--python", env.folder, *MACHINE, "--apply", "--yes")
    assert "No solution found" in cudawhy(*apply).stderr
    index.add("nvidia-cublas-cu12", "12.9", {f"nvidia/cublas/lib/{CUBLAS}": cublas.read_bytes()})
    assert cudawhy(*apply, variables={"UV_NO_CACHE": 1}).stderr.split("\n\n")[-1].splitlines() == [
        "Doing the installer's dry run",
        "Downloading",
        "Saving what will change",
        "Installing",
        f"Writing {env.site}/cudawhy-engine.pth",
        "Checking again",
    ]
