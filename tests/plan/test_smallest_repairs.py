"""Repairs that move one thing, within the ranges that everything installed declares."""

import pytest

from cudawhy.api.check import judge
from cudawhy.model.installed import Installed
from cudawhy.model.linkage import Linkage, MissingLibrary, Unresolved
from cudawhy.model.package import BuiltFor
from tests.support.plans import installed, repair, wanted
from tests.support.snapshots import package, snapshot

OLD_OPENCV = package("opencv-python", "4.9.0.80", numpy_abi=1, is_plain=True, from_index=True)
NUMPY_2 = package("numpy", "2.4.6")


def asking(*requires):
    return (Installed("app", "1.0", "used", ("app",), requires),)


def lacking(name, **fields):
    return Linkage(missing=(MissingLibrary(name, "lib.so", "gpu", **fields),))


def jax(jaxlib, plugin):
    parts = ("jax-cuda12-plugin", plugin), ("jax-cuda12-pjrt", "0.10.2")
    return (
        package("jax", "0.10.2", requires=("jaxlib==0.10.2",)),
        package("jaxlib", jaxlib),
        *(package(name, version, "12.9") for name, version in parts),
    )


def test_a_jax_plugin_that_is_behind_moves_alone():
    plan = repair(*jax("0.10.2", "0.6.2"), package("nvidia-cudnn-cu12", "9.29.0.40"), gpu="A100")
    assert (wanted(plan), plan.removals) == (["jax-cuda12-plugin[with-cuda]==0.10.2"], ())


def test_a_jax_on_the_systems_toolkit_gets_no_wheels_of_nvidias():
    assert wanted(repair(*jax("0.10.2", "0.6.2"), gpu="A100")) == ["jax-cuda12-plugin==0.10.2"]


def test_a_jaxlib_that_is_behind_keeps_its_cuda():
    assert wanted(repair(*jax("0.6.2", "0.10.2"), gpu="A100")) == ["jax[cuda12]==0.10.2"]


def test_a_numpy_pin_keeps_to_what_any_distribution_declares():
    assert wanted(repair(OLD_OPENCV, NUMPY_2)) == ["numpy==1.26.4"]
    assert wanted(repair(OLD_OPENCV, NUMPY_2, installed=asking("numpy<1.25"))) == ["numpy==1.24.4"]


@pytest.mark.parametrize("setting", [{"installed": asking("numpy>=2")}, {"python": "3.13.1"}])
def test_where_numpy_cannot_go_back_the_extension_goes_forward(setting):
    assert wanted(repair(OLD_OPENCV, NUMPY_2, **setting)) == [
        "opencv-python>4.9.0.80",
        "numpy==2.4.6",
    ]


def test_where_neither_can_move_there_is_no_plan():
    assert not repair(OLD_OPENCV, NUMPY_2, installed=asking("numpy>=2", "opencv-python==4.9.0.80"))


@pytest.mark.parametrize(
    ("least", "declared", "expected"),
    [
        ("1.25", "numpy", ["numpy==1.26.4"]),
        ("2.0", "numpy<2.3", ["numpy>=2.0,<2.3"]),
        ("2.0", "numpy<2", ["scipy<1.17.0", "numpy==1.23.5"]),
    ],
)
def test_an_extension_for_a_newer_numpy(least, declared, expected):
    scipy = package("scipy", "1.17.0", least_numpy=least, is_plain=True)
    assert wanted(repair(scipy, package("numpy", "1.23.5"), installed=asking(declared))) == expected


def test_numba_gets_numba_cuda_where_the_driver_runs_it():
    numba = package("numba", "0.60.0", has_cuda=True, linkage=lacking("libnvvm.so"))
    assert wanted(repair(numba)) == ["numba-cuda[cu12]>=0.30"]
    assert "numba-cuda" not in str(repair(numba, driver="470.82.01"))


def test_ptxas_comes_from_the_wheel_that_the_package_names():
    requires = ('nvidia-cuda-nvcc-cu12>=12.6.85; extra == "with-cuda"',)
    *rest, plugin, pjrt = jax("0.10.2", "0.10.2")
    plugin = plugin._replace(requires=requires, linkage=lacking("ptxas", is_tool=True))
    plan = repair(*rest, plugin, pjrt)
    assert wanted(plan) == ["nvidia-cuda-nvcc-cu12>=12.6.85"] and not plan.notes


def test_cupy_13_gets_nvrtc_with_the_headers_that_it_compiles_against():
    plan = repair(package("cupy-cuda12x", "13.0.0", "12.0", linkage=lacking("libnvrtc.so.12")))
    assert wanted(plan) == ["nvidia-cuda-nvrtc-cu12", "nvidia-cuda-runtime-cu12"]
    assert [step.automatic for step in plan.steps] == [True, True] and not plan.notes


def test_a_saved_snapshot_gets_no_hook():
    cupy = package("cupy-cuda12x", "13.0.0", "12.0", linkage=lacking("libnvrtc.so.12"))
    plan = repair(cupy, saved=True)
    assert not plan.preloads and "nvidia-cuda-nvrtc-cu12" in plan.steps[0].argv


@pytest.mark.parametrize("name", ["torchtext", "torchsomething"])
def test_a_wheel_without_source_gets_the_choices_that_can_work(name):
    gap = Unresolved(f"{name}/lib.so", "", ("_ZN5torch3jit17parseSchemaOrNameERKSs",))
    fields = {"built_for": BuiltFor("torch"), "linkage": Linkage(unresolved=(gap,))}
    old = package(name, "0.18.0", requires=("torch>=2.3.0",), from_index=True, **fields)
    said = judge([snapshot(installed("torch", "2.5.1"), old)])
    (finding,) = said.findings
    text = " ".join((finding.remedy, *map(" ".join, finding.commands)))
    assert not said.plan and "--no-binary" not in text and "get a wheel" not in text
    assert "source distribution" in text and "torch===2.3.1" in text
    assert ("fix --verify" in text) == (name != "torchtext")
