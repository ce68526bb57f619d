import pytest

from cudawhy.diagnose.regressions import compare
from cudawhy.knowledge.codes import problem
from cudawhy.model.details.stack import Skew
from cudawhy.model.installed import Installed
from cudawhy.rules import index
from tests.support.snapshots import package, snapshot
from tests.support.worded import diagnose

MXNET = package("mxnet-cu110", "1.9.1", "11.0", "sm_50 sm_60 sm_70 sm_80")
OLD_TORCH = package("torch", "2.5.1", "12.4", "sm_50 sm_60 sm_70 sm_75 sm_80", variant="cu124")
NEW_TORCH = package("torch", "2.14.1", "13.0", "sm_75 sm_80 sm_120", variant="cu130")


def compared(old, new):
    changes = compare(old, new, diagnose(new).findings).changes
    return [(str(change), [finding.cause for finding in harms]) for change, harms in changes]


def test_the_culprit_comes_before_harmless_changes():
    old = snapshot(OLD_TORCH, gpu="GTX 1080", driver="580.65.06", python="3.11.2")
    assert compared(old, snapshot(NEW_TORCH, gpu="GTX 1080")) == [
        ("torch: 2.5.1+cu124 to 2.14.1+cu130", ["arch-unsupported"]),
        ("driver: 580.65.06 to 580.95.05", []),
        ("Python: 3.11.2 to 3.11.7", []),
    ]


def test_two_changes_that_break_only_together_are_both_blamed():
    found = compared(snapshot(OLD_TORCH, gpu="T4"), snapshot(NEW_TORCH, gpu="V100"))
    assert [harms for _, harms in found] == [["arch-unsupported"]] * 2


def test_two_changes_that_would_each_break_are_both_blamed():
    only_8 = package("torch", "2.6.0", "12.4", "sm_80")
    found = compared(snapshot(OLD_TORCH, gpu="T4"), snapshot(only_8, gpu="RTX 5090"))
    assert [harms for _, harms in found] == [["arch-unsupported"]] * 2


def test_each_fault_goes_to_its_own_change():
    old = snapshot(NEW_TORCH, gpu="T4")
    assert compared(old, snapshot(NEW_TORCH, gpu="V100", driver="535.104.05")) == [
        ("GPU: Tesla T4 (7.5) to Tesla V100 (7.0)", ["arch-unsupported"]),
        ("driver: 580.95.05 to 535.104.05", ["driver-too-old"]),
    ]


def test_an_old_fault_is_not_new_and_a_repair_is_harmless():
    broken = snapshot(MXNET, gpu="K80", driver="460.32.03")
    still = snapshot(MXNET, gpu="K80", driver="470.57.02")
    assert compare(broken, still, diagnose(still).errors).new_findings == ()
    assert compared(broken, snapshot(MXNET, driver="460.32.03"))[0][1] == []


def test_what_varies_by_the_moment_is_no_change():
    old = snapshot(OLD_TORCH)
    busy = old.machine._replace(gpus=(old.machine.gpus[0]._replace(memory_used_mib=300),))
    assert compared(old, old._replace(machine=busy, taken="later")) == []


def test_an_empty_variable_differs_from_an_unset_one():
    new = snapshot(OLD_TORCH, variables={"CUDA_VISIBLE_DEVICES": ""})
    assert compared(snapshot(OLD_TORCH), new)[0][0] == "CUDA_VISIBLE_DEVICES: unset to empty"


def listing(*entries, packages=(OLD_TORCH,)):
    return snapshot(*packages, installed=(Installed("torch", "2.5.1", "used"), *entries))


PAINTER = Installed("painter", "1.0", "used", requires=("torch", "ink<2", "shelf<2"))
SHELF, INK = (Installed(name, "1.0", "needed", (f"py{name}",)) for name in ("shelf", "ink"))


def upgraded(*entries):
    return [entry._replace(version="2.0") for entry in entries]


def test_the_stack_s_changes_come_before_the_others():
    alien, added = Installed("alien", "1.0"), Installed("added", "1.0")
    free = PAINTER._replace(requires=())
    assert compared(listing(alien, INK, free), listing(added, *upgraded(INK, free))) == [
        ("painter: 1.0 to 2.0", []),
        ("ink: 1.0 to 2.0", []),
        ("added: none to 1.0", []),
        ("alien: 1.0 to none", []),
    ]


def test_a_range_that_was_unmet_before_hides_no_other():
    old = listing(PAINTER, SHELF, *upgraded(INK))
    new = listing(PAINTER, *upgraded(SHELF, INK))
    (fresh,) = compare(old, new, diagnose(new).findings).new_findings
    assert fresh.code == "requirement-unmet"
    assert compared(old, new) == [("shelf: 1.0 to 2.0", ["not-gpu"])]
    assert compared(new, old) == [("shelf: 2.0 to 1.0", [])]


def test_an_older_snapshot_shows_nothing_as_added_or_removed():
    opencv = package("opencv-python", "4.8")
    old = snapshot(OLD_TORCH)
    new = listing(PAINTER, *upgraded(SHELF, INK), packages=(OLD_TORCH, opencv))
    for pair in ((old, new), (new, old)):
        found = compare(*pair, diagnose(pair[1]).findings)
        assert (found.changes, found.new_findings, found.is_whole) == ((), (), False)


@pytest.mark.parametrize(("provider", "shelf"), [("shelf", upgraded(SHELF)), ("", ())])
def test_a_clash_that_no_transplant_moves_is_blamed_on_its_sides(monkeypatch, provider, shelf):
    def read_from_files(judged):
        if judged.taken == "today":
            skew = Skew("painter", "painter", provider, "module", "pyshelf.old")
            yield problem("package-versions-clash", "painter", skew, [])

    monkeypatch.setattr(index, "RULES", (read_from_files,))
    new = listing(PAINTER, *shelf, *upgraded(INK))._replace(taken="today")
    found = compared(listing(PAINTER, SHELF, INK), new)
    assert [(change.partition(":")[0], harms) for change, harms in found] == [
        ("shelf", ["not-gpu"]),
        ("ink", []),
    ]
