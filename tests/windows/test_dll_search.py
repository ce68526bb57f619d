"""Our model of the DLL search, against a loader that really loads."""

import pytest

from tests.support.cli import codes
from tests.support.mingw import loadable
from tests.support.windows_environments import conda_environment, portable_python
from tests.support.wine import lines_to_copy

# Each in its own process, since a DLL that is loaded once serves every later import.
_TRY_EACH = """import subprocess, sys
print(*(name for name in {names} if subprocess.call([sys.executable, "-c", "import " + name])))
"""
_PACKAGES = ("cublas", "cufft", "curand", "cusolver", "cusparse", "cudart", "nvjpeg", "cupti")


def compare(env, places, **options):
    """One extension for each place, whose DLL lies there alone. Returns the places that serve."""
    names = {}
    for library, (place, folder) in zip(_PACKAGES, places.items()):
        env.add_extension(f"uses_{library}", [f"{library}64_12.dll"])
        loadable(folder / f"{library.upper()}64_12.dll")
        names[f"uses_{library}"] = place
    failing = set(env.run(_TRY_EACH.format(names=list(names)), **options).stdout.decode().split())
    findings = env.check(**options)["findings"]
    predicted = {f["subject"].replace("-", "_") for f in findings if f["severity"] == "error"}
    assert predicted == failing
    return {place for name, place in names.items() if name not in failing}


def test_in_a_venv(windows, venv, folder):
    places = {
        "beside the extension": venv.site / "uses_cublas",
        "Scripts": venv.folder / "Scripts",
        "the venv": venv.folder,
        "PATH": folder / "on path",
        "the working folder": folder,
    }
    assert compare(venv, places, path=[folder / "on path"], cwd=folder) == {"beside the extension"}


def test_conda_adds_its_own_folders(windows, folder):
    conda = conda_environment(windows, folder / "ml")
    places = {name: conda.folder / name for name in (".", "Library/bin", "bin", "Library/lib")}
    assert compare(conda, places) == {".", "Library/bin", "bin"}


def test_beside_a_portable_python_and_in_system32(windows, folder):
    portable = portable_python(windows, folder / "python_embeded")
    places = {"python": portable.folder, "System32": windows.system, "the app": folder}
    try:
        assert compare(portable, places, cwd=folder) == {"python", "System32"}
    finally:
        (windows.system / "CUFFT64_12.dll").unlink()


def test_torch_lends_its_folder_and_searches_further_for_itself(windows, venv, folder):
    venv.add_torch(needs=["cublas64_12.dll"])
    venv.add_extension("mine", ["cudart64_12.dll", "c10.dll"], imports=["torch"])
    loadable(folder / "bin/cublas64_12.dll")
    for start, expected in (
        ({}, ["library-not-installed"]),
        ({"path": [folder / "bin"]}, []),
        ({"cwd": folder / "bin"}, []),
    ):
        assert codes(venv.check(**start)) == expected
        assert venv.run("import mine", **start).returncode == len(expected)


def test_a_dependency_of_a_dependency_is_named(windows, venv):
    venv.add_extension("mine", ["cublas64_12.dll"])
    loadable(venv.site / "mine/cublas64_12.dll", ["cublasLt64_12.dll"])
    assert venv.run("import mine").returncode == 1
    assert "cublasLt64_12.dll" in venv.check()["findings"][0]["summary"]


@pytest.fixture
def cublas(venv):
    path = loadable(venv.site / "nvidia/cublas/bin/cublas64_12.dll")
    venv.install("nvidia-cublas-cu12", "12.4.5.8", [path])
    return path


def test_an_extension_gets_a_hook_until_it_is_undone(windows, venv, folder, cublas):
    venv.add_extension("mine", ["cublas64_12.dll"])
    said = venv.check(path=[cublas.parent])
    assert codes(said) == ["library-off-path"]
    assert venv.run("import mine", path=[cublas.parent]).returncode == 1
    assert windows.report("fix", "--apply", "--yes", cwd=folder)["verdict"] == "ok"
    assert venv.run("import mine").returncode == 0
    assert windows.report("fix", "--undo", cwd=folder)["verdict"] == "ok"
    assert venv.run("import mine").returncode == 1


def test_the_line_for_onnxruntime_mends_it_in_cmd(windows, venv, folder, cublas):
    venv.add_onnxruntime(["cublas64_12.dll"])
    added = f"import os; os.add_dll_directory({windows.path(cublas.parent)!r}); import onnxruntime"
    assert venv.run(added).returncode == 1
    (line,) = lines_to_copy(windows.cudawhy(cwd=folder).stdout)
    whole_path = venv.command("import shutil; assert shutil.which('cmd')")
    lines = [line, venv.command("import onnxruntime"), whole_path, windows.command]
    assert windows.paste(lines, cwd=folder).returncode == 0
