"""`explain --here` with the versions of every package."""

from cudawhy.api.explain import explain_text
from cudawhy.model.installed import BrokenImport, Installed
from tests.support.snapshots import package, snapshot

HERE = snapshot(
    package("torch", "2.5.1", "12.4", "sm_75"),
    installed=(Installed("painter", "1.0", "used"), Installed("pip", "24.0")),
)


def unused_facts(versions):
    log = f"{versions}\nRuntimeError: CUDA error: out of memory"
    return [
        unknown.why for unknown in explain_text(log, HERE).unknowns if "not used" in unknown.why
    ]


def test_a_log_with_another_version_of_a_member_is_from_another_environment():
    (why,) = unused_facts("painter==2.0")
    assert "the log has painter 2.0 and this environment has painter 1.0" in why
    assert not unused_facts("painter==1.0\npip==23.1")


def test_a_clash_here_explains_only_a_failure_that_met_it():
    broken = BrokenImport("painter", "painter", "shelf", "name", "shelf.old", "painter", "a.py:1")
    installed = (*HERE.installed, Installed("shelf", "2.0", "needed"))
    here = HERE._replace(installed=installed, broken_imports=(broken,))
    frames = (
        'Traceback (most recent call last):\n  File "/env/site-packages/painter/a.py", line 1\n'
    )
    met = explain_text(f"{frames}ImportError: cannot import name 'old' from 'shelf'", here)
    assert "shelf 2.0 does not have" in met.headline
    other = explain_text(f"{frames}ZeroDivisionError: division by zero", here)
    assert [found.code for found in other.findings] == ["program-error"]


def test_any_package_s_version_rules_a_known_issue_in_or_out():
    log = "ImportError: cannot import name 'cached_download' from 'huggingface_hub'"
    said = [
        explain_text(log, HERE._replace(installed=(Installed("huggingface-hub", v),))).headline
        for v in ("0.36.0", "0.0.1")
    ]
    assert ["0.26 removed" in headline for headline in said] == [True, False]
