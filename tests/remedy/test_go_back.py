from cudawhy.model.action import Install
from cudawhy.model.installed import Installed
from cudawhy.remedy.go_back import go_back
from tests.support.snapshots import package, snapshot


def with_torch(torch, vision, variant):
    packages = (
        package("torch", torch, variant=variant),
        package("torchvision", vision, variant=variant),
    )
    installed = (
        Installed("torch", f"{torch}+{variant}"),
        Installed("torchvision", f"{vision}+{variant}", requires=(f"torch=={torch}",)),
    )
    return snapshot(*packages, installed=installed)


def test_a_framework_goes_back_to_its_own_build_with_its_companions():
    fix = go_back(
        ["torch"], with_torch("2.5.1", "0.20.1", "cu118"), with_torch("2.6.0", "0.21.0", "cu126")
    )
    index = ("--index-url", "https://download.pytorch.org/whl/cu118")
    assert fix.actions == (Install(("torch==2.5.1+cu118", "torchvision==0.20.1+cu118"), index),)


def test_somebody_s_own_project_is_not_fetched_from_an_index():
    good = snapshot(installed=(Installed("acme", "1.0", from_index=False),))
    fix = go_back(["acme"], good, snapshot(installed=(Installed("pip", "24.0"),)))
    assert (fix.actions, "acme 1.0" in fix.say) == ((), True)
