"""What the rules say of an environment after an installer's dry run."""

import pytest

from cudawhy.apply.dry_run import refuse_side_effects
from cudawhy.apply.forecast import after_install
from cudawhy.apply.installer import Arrival
from cudawhy.apply.process import Failure
from cudawhy.model.installed import BrokenImport, Installed
from cudawhy.model.linkage import Copy, Library, Linkage, MissingLibrary, Unresolved
from cudawhy.model.package import BuiltFor
from tests.support.index import plan_of
from tests.support.snapshots import codes, findings, package, snapshot

TORCH = package("torch", "2.5.1", "12.4", "sm_75", linkage=Linkage())


def after(before, *pins):
    return after_install(before, [Arrival(*pin.split("==")) for pin in pins])


def extension(*requires, **fields):
    fields = {"linkage": Linkage(), "built_for": BuiltFor("torch"), "from_index": False, **fields}
    return package("my-ops", built_for_gpus="sm_75", requires=requires, **fields)


def test_an_arriving_build_is_judged_from_the_catalogue():
    before = snapshot(TORCH, gpu="GTX 1080")
    assert codes(after(before, "torch==2.14.1")) == ["gpu-older-than-build"]
    assert codes(after(before, "torch==2.14.1+cu126")) == []
    assert codes(after(before, "torch==2.14.1+cpu")) == ["framework-without-cuda"]


@pytest.mark.parametrize(
    ("requires", "torch", "is_stranded"),
    [
        ((), "2.6.0", True),
        (("torch>=1.8",), "2.6.0", True),
        (("torch",), "2.5.0", False),
        (("torch>=2.10",), "2.14.1", False),
    ],
)
def test_a_new_torch_strands_a_compiled_extension(requires, torch, is_stranded):
    errors = findings(after(snapshot(TORCH, extension(*requires)), f"torch=={torch}"))
    expected = [("companion-version-differs", "my-ops", "likely")] if is_stranded else []
    assert [(error.code, error.subject, error.certainty) for error in errors] == expected


def test_symbols_that_the_old_torch_lacked_are_forgotten():
    gap = Unresolved("_C.so", "", ("_ZN3c104newEv",))
    before = snapshot(TORCH, extension("torch==2.6.0", linkage=Linkage(unresolved=(gap,))))
    assert codes(before) != []
    assert codes(after(before, "torch==2.6.0")) == []


def test_a_missing_library_is_forgotten_only_when_its_wheel_arrives():
    linkage = Linkage(missing=(MissingLibrary("libcudnn.so.9", "libtorch_cuda.so"),))
    before = snapshot(TORCH._replace(linkage=linkage, requires=("nvidia-cudnn-cu12==9.1.0.70",)))
    assert codes(after(before, "nvidia-cudnn-cu12==9.1.0.70")) == []
    assert codes(after(before, "nvidia-cudnn-cu12==8.9.2.26")) == ["library-not-installed"]
    assert codes(after(before, "requests==2")) == ["library-not-installed"]


def test_another_cudnn_major_takes_the_library_from_a_framework_that_stays():
    cudnn = Library("libcudnn.so.9", Copy("/lib/libcudnn.so.9", owner="nvidia-cudnn-cu12"), "gpu")
    before = snapshot(package("tensorflow", "2.20.0", "12.5", "sm_75", linkage=Linkage((cudnn,))))
    assert codes(after(before, "nvidia-cudnn-cu12==8.9.2.26")) == ["library-not-installed"]
    assert codes(after(before, "nvidia-cudnn-cu12==9.8.0.87")) == []


def test_a_cpu_twin_would_overwrite_the_gpu_package():
    before = snapshot(package("onnxruntime-gpu", "1.32.0", "13.0", "sm_75"))
    assert codes(after(before, "onnxruntime==1.32.0")) == ["files-overwritten"]


@pytest.mark.parametrize("pin", ["torch==99.0", "mxnet-cu110==1.9.1", "tensorflow==2.20.0"])
def test_what_cannot_be_foreseen_is_unknown(pin):
    (unknown,) = after(snapshot(), pin).unknowns
    assert unknown.decisive and pin.partition("==")[0] in unknown.what


def test_a_fix_stops_where_the_installer_would_break_what_the_plan_keeps():
    before = snapshot(TORCH._replace(numpy_abi=1), package("numpy", "1.26.4"))
    plan, vision = plan_of("pip", "torchvision==0.20.1"), Arrival("torchvision", "0.20.1")
    refuse_side_effects([before], plan, [vision, Arrival("numpy", "1.26.0")])
    with pytest.raises(Failure, match=r"would also bring numpy 2\.1\.0"):
        refuse_side_effects([before], plan, [vision, Arrival("numpy", "2.1.0")])


def test_an_install_that_leaves_a_declared_range_is_foreseen():
    installed = (
        Installed("torch", "2.5.1", "used"),
        Installed("painter", "1.0", "used", requires=("torch", "shelf<2")),
        Installed("shelf", "1.0", "needed", ("shelf",), ("gone",)),
    )
    before = snapshot(TORCH, installed=installed)
    changed = after(before, "shelf==2.0")
    assert changed.distribution("shelf") == Installed("shelf", "2.0", "needed", ("shelf",))
    (warning,) = findings(changed, "warning")
    assert "requires shelf<2, but shelf 2.0" in warning.summary
    assert not findings(after(before, "shelf==2.0", "painter==2.0"), "warning")
    assert not after(snapshot(TORCH), "shelf==2.0").installed


def test_a_broken_import_goes_only_with_the_files_that_show_it():
    broken = BrokenImport("painter", "painter", "shelf", "name", "shelf.old", "painter", "a.py:1")
    installed = (Installed("painter", "1.0", "used"), Installed("shelf", "2.0", "needed"))
    before = snapshot(TORCH, installed=installed, broken_imports=(broken,))
    assert codes(after(before, "ink==1.0")) == ["package-versions-clash"]
    assert codes(after(before, "shelf==1.0")) == []
