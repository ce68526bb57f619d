"""`explain --here` with the versions of every package."""

from cudawhy.api.explain import explain_text
from cudawhy.model.installed import Installed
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
