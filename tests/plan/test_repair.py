import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudawhy.knowledge import catalogue
from cudawhy.model.linkage import Copy, Library, Linkage, MissingLibrary, Unresolved
from cudawhy.model.package import BuiltFor, Damage, Overlap
from cudawhy.model.toolchain import Toolchain, Toolkit
from cudawhy.model.versions import CudaVersion
from cudawhy.plan.constraints import constraints_text
from tests.support.plans import commands, errors_after, installed, plan_for, repair, wanted
from tests.support.snapshots import MEASURED, code, codes, machine, package, snapshot, targets

TORCH = installed("torch", "2.5.1")
VISION = installed("torchvision", "0.20.1")
NEW_TORCH = installed("torch", "2.14.1")


def lacking(*names):
    return Linkage(missing=tuple(MissingLibrary(name, "lib.so") for name in names))


def extension(name="mmcv", **fields):
    fields = {
        "built_for": BuiltFor("torch", "2.5.1"),
        "linkage": Linkage(),
        "from_index": False,
        **fields,
    }
    return package(name, "2.2.0", "12.4", "sm_80 compute_80", **fields)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.sampled_from(["1.13.1", "2.1.2", "2.5.1", "2.9.1", "2.14.1"]),
    st.sampled_from([None, "cpu"]),
    st.sampled_from(["0.16.2", "0.20.1", "0.24.1", "0.29.1"]),
    st.sampled_from(["GTX 1080", "V100", "T4", "RTX 4090", "H100", "RTX 5090"]),
    st.sampled_from(["570.86.10", "580.95.05"]),
)
def test_every_plan_passes_the_rules_and_stays_on_the_gpu(torch, variant, vision, gpu, driver):
    packages = (installed("torch", torch, variant), installed("torchvision", vision))
    before = snapshot(*packages, gpu=gpu, driver=driver)
    plan = plan_for([before])
    assert bool(plan) == bool(codes(before))
    if plan:
        assert errors_after(plan, before.machine, packages) == []
        assert "cpu" not in {pick.variant for pick in plan.builds}


def test_another_variant_keeps_the_versions_and_companions_move_together():
    plan = repair(TORCH, VISION, installed("torchaudio", "2.5.1"), driver="470.82.01")
    assert wanted(plan) == [
        "torch==2.5.1+cu118",
        "torchvision==0.20.1+cu118",
        "torchaudio==2.5.1+cu118",
    ]
    assert (plan.owner, plan.builds[0].replaces) == ("pip", "torch 2.5.1+cu124")


def test_the_nearest_version_serves_where_no_variant_does():
    assert wanted(repair(TORCH, VISION, gpu="RTX 5090")) == [
        "torch==2.7.1+cu128",
        "torchvision==0.22.1+cu128",
    ]


def test_a_wrong_companion_moves_alone_and_from_the_default_index():
    plan = repair(TORCH, installed("torchvision", "0.19.1"))
    assert commands(plan) == ["/env/bin/python -m pip install torchvision===0.20.1"]


def test_a_torch_that_was_swapped_under_its_companions_goes_back():
    assert wanted(repair(NEW_TORCH, VISION, installed("torchaudio", "2.5.1"))) == ["torch===2.5.1"]


def test_one_plan_serves_every_machine():
    both = [snapshot(NEW_TORCH, gpu=gpu) for gpu in ("V100", "RTX 5090")]
    assert wanted(plan_for(both)) == ["torch===2.10.0"]


def test_a_cuda_companion_pulls_a_cpu_torch_up_and_never_goes_down():
    assert wanted(repair(installed("torch", "2.5.1", "cpu"), VISION)) == ["torch===2.5.1"]


def test_no_gpu_build_is_pressed_on_a_machine_without_a_gpu():
    cpu = snapshot(installed("torch", "2.5.1", "cpu"), installed("torchvision", "0.19.1", "cpu"))
    plan = plan_for([cpu._replace(machine=cpu.machine._replace(gpus=(), driver=None))])
    assert wanted(plan) == ["torchvision==0.20.1+cpu"]


def test_libraries_of_the_old_cuda_leave_unless_another_package_needs_them():
    cudnn = package("nvidia-cudnn-cu13", "9.24.0.43")
    assert repair(NEW_TORCH, cudnn, gpu="GTX 1080").removals == ("nvidia-cudnn-cu13",)
    user = package("other", requires=("nvidia-cudnn-cu13>=9",))
    assert repair(NEW_TORCH, cudnn, user, gpu="GTX 1080").removals == ()


def test_the_variant_that_shares_a_cuda_with_another_framework_wins():
    too_new = installed("torch", "2.14.1", "cu132", declared_targets=targets("sm_90"))
    assert wanted(repair(too_new)) == ["torch===2.14.1"]
    assert wanted(repair(too_new, installed("tensorflow", "2.22.0"))) == ["torch==2.14.1+cu126"]


def test_jax_leaves_the_plugin_of_the_other_cuda():
    parts = [package(f"jax-cuda13-{part}", "0.10.2", "13.0") for part in ("plugin", "pjrt")]
    plan = repair(
        package("jax", "0.10.2"),
        package("jaxlib", "0.10.2", has_cuda=False),
        *parts,
        driver="550.54.15",
    )
    assert (wanted(plan), set(plan.removals)) == (["jax[cuda12]==0.10.2"], {p.name for p in parts})


def test_another_distribution_replaces_the_cpu_one():
    plan = repair(installed("onnxruntime", "1.32.0"))
    assert (wanted(plan), plan.removals) == (
        ["onnxruntime-gpu[cuda,cudnn]==1.32.0"],
        ("onnxruntime",),
    )


def test_a_second_cuda_is_not_installed_over_the_cudnn_of_a_working_torch():
    runtime = installed("onnxruntime-gpu", "1.32.0", linkage=lacking("libcublas.so.13"))
    plan = repair(TORCH, package("nvidia-cudnn-cu12", "9.1.0.70"), runtime)
    assert wanted(plan) == ["onnxruntime-gpu[cuda,cudnn]==1.26.0"]


def test_jaxs_plugin_gets_its_libraries_through_jaxs_extra():
    pjrt = package("jax-cuda12-pjrt", "0.10.2", "12.9", "sm_70", linkage=lacking("libcudnn.so.9"))
    assert wanted(repair(package("jax", "0.10.2"), pjrt)) == ["jax[cuda12]==0.10.2"]


def test_of_two_rivals_the_gpu_one_is_installed_again_with_its_libraries():
    overlap = Overlap("onnxruntime", "onnxruntime/__init__.py", "onnxruntime")
    gpu = installed(
        "onnxruntime-gpu", "1.32.0", overlaps=(overlap,), code=(code("sm_75"),), linkage=None
    )
    plan = repair(gpu, installed("onnxruntime", "1.32.0"))
    assert commands(plan) == [
        "/env/bin/python -m pip uninstall -y onnxruntime",
        "/env/bin/python -m pip install --force-reinstall --no-deps onnxruntime-gpu[cuda,cudnn]==1.32.0",
        "/env/bin/python -m pip install onnxruntime-gpu[cuda,cudnn]==1.32.0",
        f"{sys.executable} -m cudawhy fix --apply --yes --python /env/bin/python",
    ]
    assert [preload.package for preload in plan.preloads] == ["onnxruntime-gpu"]
    by_hand = repair(gpu, installed("onnxruntime", "1.32.0"), saved=True).steps[-1]
    assert "preload_dlls()" in by_hand.snippet and not by_hand.automatic


def test_a_missing_library_comes_at_the_version_that_torch_pins():
    torch = NEW_TORCH._replace(linkage=lacking("libcudnn.so.9"))
    assert wanted(repair(torch, packages_complete=False)) == ["nvidia-cudnn-cu13==9.24.0.43"]
    torch = NEW_TORCH._replace(linkage=lacking("libcufft.so.12"))
    assert wanted(repair(torch, packages_complete=False))[0].startswith("cuda-toolkit[")


def test_tensorflow_gets_its_extra_and_on_volta_a_cudnn_that_has_its_code():
    optional = ('nvidia-cudnn-cu12>=9.10.2.21,<10.0; extra == "and-cuda"',)
    bare = installed(
        "tensorflow",
        "2.22.0",
        requires=optional,
        linkage=lacking("libcudnn.so.9", "libcudart.so.12"),
    )
    assert wanted(repair(bare)) == ["tensorflow[and-cuda]==2.22.0"]
    assert wanted(repair(bare, gpu="V100")) == [
        "tensorflow[and-cuda]==2.22.0",
        "nvidia-cudnn-cu12==9.10.2.21",
    ]


def test_a_cudnn_without_the_gpu_is_swapped_alone():
    library = Library(
        "libcudnn_ops.so.9",
        Copy("x", "RUNPATH", "nvidia-cudnn-cu12", "9.29.0"),
        "gpu",
        code=code("sm_75"),
    )
    tensorflow = installed("tensorflow", "2.22.0", linkage=Linkage((library,)))
    plan = repair(tensorflow, package("nvidia-cudnn-cu12", "9.29.0.40"), gpu="V100")
    assert wanted(plan) == ["nvidia-cudnn-cu12==9.10.2.21"]


def test_a_library_of_the_wrong_version_returns_to_the_pin():
    gap = Unresolved(
        "libcusparse.so.12",
        "libnvJitLink.so.12",
        ("__nvJitLinkComplete_12_4",),
        winner=Copy("x", "RUNPATH", "nvidia-nvjitlink-cu12"),
    )
    plan = repair(
        TORCH._replace(linkage=Linkage(unresolved=(gap,))),
        package("nvidia-nvjitlink-cu12", "12.1.105"),
        packages_complete=False,
    )
    assert wanted(plan) == ["nvidia-nvjitlink-cu12==12.4.127"]


def test_a_build_that_matches_the_toolkit_beats_installing_another_toolkit():
    mxnet = installed(
        "mxnet-cu110", "1.9.1", linkage=lacking("libcudart.so.11.0", "libnvrtc.so.11.0")
    )
    toolchain = Toolchain(Toolkit(CudaVersion(10, 1), MEASURED))
    assert wanted(repair(mxnet, toolchain=toolchain)) == ["mxnet-cu101==1.9.1"]
    assert commands(repair(mxnet)) == ["conda install -c conda-forge cudatoolkit=11.0"]


def test_a_shadowing_path_is_taken_away_and_nothing_is_installed():
    gap = Unresolved(
        "libcusparse.so.12",
        "libnvJitLink.so.12",
        ("new",),
        winner=Copy("/old/libnvJitLink.so.12", "LD_LIBRARY_PATH"),
        better=Copy("/env/good.so"),
    )
    plan = repair(
        TORCH._replace(linkage=Linkage(unresolved=(gap,))),
        variables={"LD_LIBRARY_PATH": "/old:/mine"},
    )
    assert (plan.builds, plan.owner, commands(plan)) == (
        (),
        "nobody",
        ["export LD_LIBRARY_PATH=/mine"],
    )


def test_numpy_goes_back_unless_something_needs_numpy_2():
    old, numpy = installed("torch", "2.2.2"), package("numpy", "2.0.2")
    assert wanted(repair(old, numpy)) == ["numpy==1.26.4"]
    assert wanted(repair(old, numpy, package("numba", requires=("numpy>=2",)))) == ["torch===2.3.1"]


def test_a_move_back_to_an_old_torch_takes_numpy_along():
    plan = repair(TORCH, package("numpy", "2.0.2"), driver="440.33.01", python="3.9.18")
    assert wanted(plan) == ["torch===1.12.1", "numpy==1.26.4"]


def test_damage_gets_the_same_build_again():
    damage = (Damage("torch/lib/libtorch_cuda.so", "it is cut short"),)
    (pick,) = repair(installed("torch", "2.5.1", "cu118", damage=damage)).builds
    assert (pick.requirement, pick.reinstall) == ("torch==2.5.1+cu118", True)
    assert repair(package("torch", "2.6.0a0", "12.6", damage=damage, from_index=False)) is None


def test_a_locally_built_companion_of_the_same_version_is_forced_out():
    local = package("torchvision", "0.20.1", has_cuda=False, from_index=False, linkage=Linkage())
    (pick,) = repair(TORCH, local).builds
    assert (pick.requirement, pick.reinstall) == ("torchvision===0.20.1", True)


def test_a_new_torch_names_the_extensions_that_it_strands():
    plan = repair(TORCH, extension("apex"), extension(from_index=True), gpu="RTX 5090")
    for_apex, apex, for_mmcv, mmcv = plan.steps[1:]
    assert for_apex.argv == for_mmcv.argv == ("export", "TORCH_CUDA_ARCH_LIST=12.0")
    assert "apex will not work with torch 2.7.1" in for_apex.why and apex.argv[-1] == "."
    assert mmcv.argv[-3:] == ("--no-binary", "mmcv", "mmcv==2.2.0") and not mmcv.automatic


def cpu_extension(*requires):
    fields = {"built_for": BuiltFor("torch"), "linkage": Linkage(), "from_index": True}
    fields.update(has_cuda=False, cxx11_abi=False)
    return package("torchtext", "0.11.0", requires=requires, **fields)


def test_an_extension_that_is_tied_to_another_torch_gets_another_release():
    step = repair(TORCH, cpu_extension("torch==2.5.1"), gpu="RTX 5090").steps[-1]
    assert step.argv[-2] == "torchtext" and step.argv[-1].startswith("torch==2.7")


def test_an_extension_that_pins_the_new_torch_is_not_stranded():
    plan = repair(installed("torch", "2.4.1"), VISION, cpu_extension("torch==2.5.1"))
    assert wanted(plan) == ["torch===2.5.1"] and len(plan.steps) == 1


def test_an_extension_without_gpu_code_is_rebuilt_without_nvcc():
    built_here = cpu_extension()._replace(from_index=False, by_name=True)
    _, step = repair(TORCH, built_here, gpu="RTX 5090").steps  # and no list of GPUs
    assert "rebuild it" in step.why and "nvcc" not in step.why


def test_a_wheel_with_no_known_source_is_never_offered_a_source_build():
    _, step = repair(TORCH, cpu_extension(), gpu="RTX 5090").steps
    assert not step.argv and "no known source distribution" in step.why


def test_an_extension_that_was_asked_for_by_name_needs_no_source_folder():
    variable, build = repair(NEW_TORCH, extension(by_name=True), gpu="A100").steps
    assert build.argv[-1] == "mmcv==2.2.0" and "source folder" not in variable.why + build.why


def test_bitsandbytes_is_never_rebuilt():
    old = extension("bitsandbytes", built_for=BuiltFor("torch"), from_index=True)
    step = repair(TORCH, old, gpu="RTX 5090").steps[-1]
    assert "bitsandbytes>2.2.0" in step.argv and "--no-binary" not in step.argv


def test_an_extension_that_was_waiting_for_this_torch_is_not_stranded():
    assert len(repair(installed("torch", "2.5.1", "cpu"), extension(), gpu="A100").steps) == 1


def test_an_extension_at_fault_is_rebuilt_and_torch_stays():
    plan = repair(NEW_TORCH, extension(), gpu="A100")
    assert plan.builds == () and "mmcv will not work" in plan.steps[0].why


def test_no_rebuild_is_advised_for_a_gpu_that_the_project_does_not_support():
    assert repair(TORCH, extension("flash-attn", declared_targets=targets("sm_80"))) is None


def test_a_python_too_old_for_the_gpu_gets_a_new_environment():
    plan = repair(
        installed("torch", "2.4.1"),
        installed("torchvision", "0.19.1"),
        gpu="RTX 5090",
        python="3.8.20",
    )
    assert commands(plan)[0] == "python3.10 -m venv gpu-venv"
    assert plan.owner == "nobody" and errors_after(plan, machine("RTX 5090")) == []


def test_a_torch_that_the_catalogue_lacks_does_not_move_for_a_companion():
    nightly = package("torch", "2.99.0.dev1", "13.0", "sm_75", linkage=Linkage())
    assert "torch" not in {pick.name for pick in repair(nightly, VISION).builds}


def test_what_can_be_mended_is_planned_beside_what_cannot():
    plan = repair(installed("torch", "2.2.2"), package("numpy", "2.0.2"), driver="390.46")
    assert wanted(plan) == ["numpy==1.26.4"]
    assert "driver-too-old in torch" in plan.notes[0]


def test_undecided_is_not_enough_but_a_missing_fact_is_named():
    log = snapshot(
        installed("torch", "1.7.0", linkage=None),
        gpu=None,
        driver="418.67",
        interpreter=None,
        packages_complete=False,
    )
    plan = plan_for([log._replace(kind="log")])
    assert (wanted(plan), plan.owner) == (["torch==1.7.0+cu101"], "nobody")
    assert "GPU and Python version" in plan.notes[0]
    assert repair(package("torch", None), gpu="RTX 5090") is None


@pytest.mark.parametrize("family", ["tensorflow", "jax", "onnxruntime", "cupy", "mxnet", "vllm"])
def test_each_family_finds_a_build_for_an_older_driver(family):
    newest = max(catalogue.builds(family, "linux-x86_64"), key=lambda b: b.built_with_cuda or ())
    driver = (
        "440.33.01" if family == "mxnet" else "470.82.01" if family == "tensorflow" else "550.54.15"
    )
    before = installed(newest.name, newest.version, newest.variant)
    packages = (before, NEW_TORCH) if family == "vllm" else (before,)
    plan = repair(*packages, driver=driver)
    assert errors_after(plan, machine(driver=driver), packages) == []


def test_constraints_pin_the_gpu_builds_without_extras():
    plan = repair(installed("onnxruntime", "1.32.0"))
    packages = [
        installed("torch", "2.2.2"),
        package("numpy", "1.26.4"),
        package("nvidia-cublas-cu12"),
    ]
    lines = constraints_text([*packages, *plan.builds]).splitlines()[1:]
    assert lines == ["torch==2.2.2", "numpy<2", "onnxruntime-gpu==1.32.0"]


def test_an_extra_that_cannot_be_installed_is_repaired_by_its_libraries():
    bare = installed("tensorflow", "2.15.0", requires=(), linkage=lacking("libcudnn.so.8"))
    picked = wanted(repair(bare))
    assert "nvidia-cudnn-cu12==8.9.4.25" in picked
    assert not any("and-cuda" in text for text in picked)


def test_in_a_notebook_the_variable_comes_before_the_build():
    (step,) = repair(NEW_TORCH, extension(by_name=True), gpu="A100", in_notebook=True).steps
    assert step.snippet.startswith("%env TORCH_CUDA_ARCH_LIST=8.0\n%pip install ")


def test_a_notebook_is_not_told_to_change_the_loader_s_path_in_a_cell():
    aside = MissingLibrary("libcudnn.so.9", "", elsewhere=(Copy("/opt/cudnn/libcudnn.so.9"),))
    engine = package("engine", "1.0", "12.4", "sm_75", linkage=Linkage(missing=(aside,)))
    (step,) = repair(engine, in_notebook=True).steps
    assert step.argv[:4] == ("!python", "-m", "cudawhy", "fix") and "restart" in step.why
