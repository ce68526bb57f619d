"""The twin of an environment shows any change, and the environment none."""

import errno
import os
from pathlib import Path

import pytest

from cudawhy.apply.installed import distributions
from cudawhy.apply.overlay import overlay_of
from cudawhy.apply.target import read_target
from tests.support.binaries import library
from tests.support.environments import Site
from tests.support.index import Venv, need, run, tree


@pytest.fixture
def venv(tmp_path, index):
    return Venv.create(tmp_path / "env", "frame==1", "other==1")


def unpacked(folder, *pins):
    run(need("uv"), "pip", "install", "--no-deps", "--target", folder, *pins)
    return distributions([str(folder)])


def versions(overlay, *modules):
    program = (
        "import importlib, importlib.util, sys\n"
        "for name in sys.argv[1:]:\n"
        "    print(importlib.util.find_spec(name) and importlib.import_module(name).VERSION)"
    )
    return run(overlay.python, "-c", program, *modules).split()


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_packages_come_and_go_and_the_real_ones_stay(venv, tmp_path, monkeypatch, has_hard_links):
    def across_file_systems(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    if not has_hard_links:
        monkeypatch.setattr(os, "link", across_file_systems)
    before = venv.tree()
    with overlay_of(read_target(venv.python)) as overlay:
        assert versions(overlay, "frame", "dep", "other") == ["1", "1", "1"]  # leaves bytecode
        overlay.show(unpacked(tmp_path / "new", "frame==2", "dep==2"), ["other"])
        assert versions(overlay, "frame", "dep", "other", "frame.old") == ["2", "2", "None", "None"]
        assert venv.tree() == before
        overlay.show()
        assert versions(overlay, "frame", "dep", "other", "frame.new") == ["1", "1", "1", "None"]
        assert [one.version for one in distributions(overlay.twin.sites)] == ["1", "1", "1"]
    assert venv.tree() == before
    assert not os.path.exists(overlay.work)


def test_nothing_is_removed_through_a_linked_folder(venv, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    (venv.site / "frame").rename(elsewhere)
    (venv.site / "frame").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(elsewhere)
    before = tree(elsewhere)
    with overlay_of(read_target(venv.python)) as overlay:
        assert versions(overlay, "frame") == ["1"]
        overlay.show(unpacked(tmp_path / "new", "frame==2"))
        assert versions(overlay, "frame") == ["2"]
    assert tree(elsewhere) == before


def test_a_file_that_another_distribution_lists_stays(venv):
    site = Site(venv.site)
    shared = site.write("space/__init__.py", "VERSION = 'shared'")
    site.install("space-a", "1", [shared, site.write("space/a.py", "VERSION = 'a'")])
    site.install("space-b", "1", [shared, site.write("space/b.py", "VERSION = 'b'")])
    with overlay_of(read_target(venv.python)) as overlay:
        overlay.show((), ["space-a"])
        assert versions(overlay, "space", "space.a", "space.b") == ["shared", "None", "b"]


def test_a_relative_run_path_stays_in_the_overlay(venv):
    site = Site(venv.site)
    needed = site.add_nvidia("nvidia-cublas-cu12", "12.4", "libcublas.so.12", "cublas")
    library(venv.site / "frame/libf.so", needs=[needed], rpath="$ORIGIN/../nvidia/cublas/lib")
    with overlay_of(read_target(venv.python)) as overlay:
        own = Path(overlay.twin.scheme["purelib"], "frame/libf.so")
        load = (overlay.python, "-c", f"import ctypes; ctypes.CDLL({str(own)!r})")
        run(*load)
        overlay.show((), ["nvidia-cublas-cu12"])
        with pytest.raises(AssertionError, match=r"libcublas\.so\.12: cannot open"):
            run(*load)


def test_it_is_removed_on_ctrl_c(venv):
    before = venv.tree()
    with pytest.raises(KeyboardInterrupt), overlay_of(read_target(venv.python)) as overlay:
        raise KeyboardInterrupt
    assert not os.path.exists(overlay.work)
    assert venv.tree() == before
