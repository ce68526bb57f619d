"""Which replaced packages are worth a restart of the kernel."""

import sys
import types

import pytest

from cudawhy.model.installed import Installed
from cudawhy.notebook.stale import DiskWatch
from tests.support.environments import Site
from tests.support.snapshots import snapshot

LACKS = "AttributeError: module 'shelf' has no attribute 'newer'"


@pytest.mark.parametrize(
    ("role", "log", "is_told"),
    [
        ("used", "", True),
        ("needed", "", False),
        ("needed", LACKS, True),
        ("needed", "ZeroDivisionError: division by zero", False),
        ("", LACKS, False),
    ],
)
def test_a_member_of_the_stack_that_was_replaced(tmp_path, monkeypatch, role, log, is_told):
    site = Site(tmp_path / "site-packages")
    module = site.write("shelf/__init__.py")
    monkeypatch.syspath_prepend(site.site)
    loaded = types.ModuleType("shelf")
    loaded.__version__ = "1.0"
    monkeypatch.setitem(sys.modules, "shelf", loaded)
    site.install("shelf", "2.0", [module])
    here = snapshot(installed=(Installed("shelf", "2.0", role),))
    monkeypatch.setattr("cudawhy.sources.live.observe_live", lambda *_, **__: here)
    disk = DiskWatch()
    disk._started = 0.0
    disk.look()
    assert ("shelf" in [found.subject for found in disk.findings(log=log)]) == is_told
