"""Windows' DLL search, on file trees."""

import pytest

from tests.support.binaries import dll, fatbin
from tests.support.cli import codes, report
from tests.support.environments import Site

MACHINE = ("--gpu", "RTX 3060", "--driver", "572.16")


@pytest.fixture
def portable(tmp_path):
    """ComfyUI's layout, on a drive whose Windows has the Visual C++ runtime."""
    dll(tmp_path / "Windows/System32/MSVCP140.DLL")
    dll(tmp_path / "app/python_embeded/python.exe")
    (tmp_path / "app/python_embeded/python312._pth").write_text(
        "python312.zip\r\n.\r\nimport site\r\n"
    )
    return Site(tmp_path / "app/python_embeded/Lib/site-packages")


def add_torch(site, cuda="12.4", needs=()):
    lib = site.site / "torch/lib"
    files = [
        dll(
            lib / "torch_cpu.dll",
            ["KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "MSVCP140.dll", *needs],
        )
    ]
    if cuda:
        files.append(dll(lib / "cudart64_12.dll"))
        files.append(
            dll(
                lib / "torch_cuda.dll",
                ["torch_cpu.dll", "CUDART64_12.dll", "nvcuda.dll"],
                fatbin("sm_86"),
            )
        )
    files.append(
        dll(site.site / "torch/_C.cp312-win_amd64.pyd", ["torch_cpu.dll", "python312.dll"])
    )
    files.append(site.write("torch/version.py", f"__version__ = '2.4.0'\r\ncuda = {cuda!r}\r\n"))
    site.install("torch", "2.4.0", files)


def check(root, *arguments):
    return report(
        "check", "--root", root, "--python", "/app/python_embeded", *(arguments or MACHINE)
    )


def test_a_portable_app_is_found_from_its_folder(portable, tmp_path):
    add_torch(portable)
    assert report(*MACHINE, cwd=tmp_path / "app")["verdict"] == "ok"
    assert codes(report("--gpu", "T4", cwd=tmp_path / "app")) == ["gpu-older-than-build"]


def test_windows_has_its_own_driver_numbers(portable, tmp_path):
    add_torch(portable)
    assert codes(check(tmp_path, "--gpu", "RTX 3060", "--driver", "527.56")) == [
        "driver-older-than-runtime"
    ]
    assert codes(check(tmp_path, "--gpu", "RTX 3060", "--driver", "528.33")) == []


def test_the_default_torch_wheel_is_cpu_only(portable, tmp_path):
    add_torch(portable, cuda=None)
    said = check(tmp_path)
    assert codes(said) == ["framework-without-cuda"]
    assert "PyPI's torch is CPU-only" in said["findings"][0]["remedy"]


def test_a_missing_dll_is_named(portable, tmp_path):
    add_torch(portable, needs=["libomp140.x86_64.dll"])
    said = check(tmp_path)
    assert codes(said) == ["windows-dll-missing"]
    assert "libomp140.x86_64.dll" in said["findings"][0]["summary"]


def test_the_visual_cxx_runtime(portable, tmp_path):
    add_torch(portable)
    assert codes(check(tmp_path)) == []
    (tmp_path / "Windows/System32/MSVCP140.DLL").unlink()
    assert codes(check(tmp_path)) == ["windows-runtime-missing"]


@pytest.mark.parametrize(("python", "expected"), [("312", ["library-off-path"]), ("37", [])])
def test_path_serves_extensions_only_before_python_3_8(portable, tmp_path, python, expected):
    embedded = tmp_path / "app/python_embeded"
    (embedded / "python312._pth").rename(embedded / f"python{python}._pth")
    dll(tmp_path / "cuda/bin/cublas64_12.dll")
    portable.install(
        "mine", "1", [dll(portable.site / "mine/_C.pyd", ["cublas64_12.dll"], fatbin("sm_86"))]
    )
    said = report("--python", embedded, *MACHINE, variables={"PATH": tmp_path / "cuda/bin"})
    assert codes(said) == expected
    if expected:
        assert said["plan"]["steps"][0]["argv"][2:5] == ["cudawhy", "fix", "--apply"]


def test_tensorflow_after_2_10(portable, tmp_path):
    info = portable.write(
        "tensorflow/python/platform/build_info.py", "build_info = dict([('is_cuda_build', False)])"
    )
    portable.install("tensorflow", "2.15.0", [info])
    assert codes(check(tmp_path)) == ["no-windows-gpu-build"]
