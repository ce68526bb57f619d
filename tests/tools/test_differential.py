"""The differential tool's own logic. test_differential_round.py runs it on real packages."""

import json
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest

from tools.differential import bytecode, disturbances, judging, packages, truth
from tools.differential.bases import Base
from tools.differential.disturbances import Disturbance
from tools.differential.drawing import MOST_FOR_A_PACKAGE, Case, select
from tools.differential.environment import PROGRAMS
from tools.differential.figures import figures
from tools.differential.main import main
from tools.differential.packages import Package
from tools.differential.stacks import DATES, EARLY_2025, SMALL, STACKS

BASE = Base(
    "vision",
    EARLY_2025,
    asked=["torch", "timm", "opencv-python"],
    versions=dict.fromkeys(("torch", "timm", "opencv-python", "numpy", "nvidia-cudnn-cu12"), "1"),
    members=["torch", "timm", "opencv-python", "numpy"],
    loaded=["torch", "timm", "opencv-python", "numpy"],
    dependents={"torch": 1, "timm": 0, "opencv-python": 0, "numpy": 1, "nvidia-cudnn-cu12": 1},
)
FAULT = Case("a", "vision", "move", ["huggingface-hub"], [], truth.BROKEN, failing=["timm"])
FINE = replace(FAULT, state=truth.HEALTHY, failing=[])


def package(name, requires="", files=""):
    return Package(name, "1", frozenset(requires.split()), frozenset(files.split()))


def test_every_package_that_a_stack_asks_for_has_a_job():
    asked = {packages.name_in(word) for stack in (*STACKS, SMALL) for word in stack.asked.split()}
    code = "import program, sys; print([n for n in sys.argv[1:] if not program.job_of(n)])"
    argv = [sys.executable, "-c", code, *asked, "unheard-of"]
    assert subprocess.check_output(argv, cwd=PROGRAMS, text=True) == "['unheard-of']\n"


def test_a_seed_decides_the_disturbances():
    def drawn(seed):
        return list(disturbances.proposals("move", [BASE], seed))

    assert drawn(1) == drawn(1) != drawn(2)
    moves = [DATES.index(d.date) - DATES.index(BASE.date) for d in drawn(1)]
    assert min(moves) < 0 < max(moves)
    assert all(2 <= abs(half_years) <= 8 for half_years in moves)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("move", ["numpy", "opencv-python", "timm", "torch"]),  # not NVIDIA's wheel
        ("remove", ["numpy", "nvidia-cudnn-cu12", "torch"]),  # only what another requires
        ("rival", ["opencv-python"]),
    ],
)
def test_what_may_be_disturbed(kind, expected):
    assert sorted({d.package for d in disturbances.proposals(kind, [BASE], 1)}) == expected


def test_the_cases_do_not_depend_on_the_workers_and_no_package_has_most():
    proposals = [Disturbance("move", str(n), "numpy" if n < 12 else f"p{n}") for n in range(60)]

    def try_out(proposal):
        number = int(proposal.stack)
        time.sleep(0.002 * (3 - number % 4))  # so that they end out of order
        state = (truth.BROKEN, truth.HEALTHY, truth.UNCLEAR)[number % 3]
        return Case(proposal.stack, "", "move", [proposal.package], [], state)

    room = {truth.BROKEN: 6, truth.HEALTHY: 3}
    alone, together = (list(select(proposals, try_out, room, workers)) for workers in (1, 4))
    assert alone == together
    assert Counter(case.state for case in alone) == room
    assert sum(case.disturbed == ["numpy"] for case in alone) == 2 * MOST_FOR_A_PACKAGE
    assert len(list(select(islice(proposals, 2), try_out, room, 1))) == 2


@pytest.mark.parametrize(
    ("name", "files", "module"),
    [
        ("scikit-learn", "sklearn/__init__.py sklearn/svm/__init__.py", "sklearn"),
        ("torch", "torch/__init__.py torchgen/__init__.py torchgen/a.py", "torch"),
        ("protobuf", "google/protobuf/__init__.py google/protobuf/a.py", "google.protobuf"),
        ("pysoundfile", "soundfile.py tests/__init__.py tests/a.py ../../bin/a.py", "soundfile"),
        ("cuda-toolkit", "cuda_toolkit-1.dist-info/RECORD", None),
    ],
)
def test_the_module_that_a_user_imports(name, files, module):
    assert package(name, files=files).module == module


def test_a_requirement_of_an_extra_makes_no_member(tmp_path):
    for name, requirement in (("A_b", "NumPy>=1"), ("c", "numpy; extra == 'fast'")):
        (folder := tmp_path / f"{name}-1.dist-info").mkdir()
        (folder / "METADATA").write_text(
            f"Name: {name}\nVersion: 1\nRequires-Dist: {requirement}\n"
        )
    assert {n: p.is_member for n, p in packages.read(tmp_path).items()} == {"a-b": True, "c": False}


INSTALLED = {
    "timm": package("timm", "torch", "timm/__init__.py"),
    "torch": package("torch", "", "torch/nn.py"),
    "pillow": package("pillow", "", "PIL/Image.py"),
}
IN_THE_JOB = [("/tool/model_jobs.py", "use_timm")]
INSIDE = [
    *IN_THE_JOB,
    ("/v/site-packages/timm/__init__.py", "<module>"),
    ("/v/site-packages/torch/nn.py", "passes_it_on"),
    ("/v/site-packages/PIL/Image.py", "resize"),
]


@pytest.mark.parametrize(
    ("step", "frames", "changed", "state", "failing"),
    [
        ("job:timm", INSIDE, "timm", truth.BROKEN, ["pillow", "timm"]),
        ("job:timm", IN_THE_JOB, "timm", truth.UNCLEAR, []),  # the job's use of another API
        ("job:timm", IN_THE_JOB, "pillow", truth.BROKEN, ["timm"]),
        ("job:removed", IN_THE_JOB, "removed", truth.BROKEN, ["removed"]),
        ("job:timm", [], "timm", truth.BROKEN, ["timm"]),  # a crash
        ("import:timm", [], "pillow", truth.BROKEN, ["timm"]),
        ("import:pillow", [], "pillow", truth.UNCLEAR, []),  # no member
        ("extra:timm", INSIDE, "pillow", truth.UNCLEAR, []),
    ],
)
def test_whose_fault_a_failure_is(step, frames, changed, state, failing):
    notes = {"step": step, "error": "AttributeError: no such thing", "frames": frames}
    found = truth.of_failure(notes, step.partition(":")[2], INSTALLED, [changed])
    assert (found.state, found.failing) == (state, failing)


def test_a_run_on_the_cpu_does_not_clear_a_change_to_a_gpu_library():
    healthy, broken = truth.Truth(truth.HEALTHY), truth.Truth(truth.BROKEN)
    assert truth.on_a_gpu(healthy, ["nvidia-cudnn-cu12"]).state == truth.UNCLEAR
    assert truth.on_a_gpu(healthy, ["pillow"]) == healthy
    assert truth.on_a_gpu(broken, ["nvidia-cudnn-cu12"]) == broken


@pytest.mark.parametrize(
    ("source", "error"),
    [("import os; os._exit(9)", None), (None, "ImportError: only an empty folder is left of bad")],
)
def test_the_program_names_the_step_that_failed(tmp_path, monkeypatch, source, error):
    (tmp_path / "bad").mkdir()
    if source:
        (tmp_path / "bad/__init__.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    steps = ["import:json", "extra:unheard-of", "import:bad", "import:csv"]
    assert subprocess.call([sys.executable, PROGRAMS / "program.py", tmp_path / "notes", *steps])
    notes = json.loads((tmp_path / "notes").read_text())
    assert (notes["step"], notes.get("error")) == ("import:bad", error)


def test_the_environments_are_offline():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.socket().connect({server.getsockname()})"
        assert subprocess.call([sys.executable, "-c", connect]) == 0
        argv = [sys.executable, "-c", f"import offline; {connect}"]
        done = subprocess.run(argv, cwd=PROGRAMS, capture_output=True, text=True)
    assert done.stderr.endswith("this environment is offline\n")


def test_bytecode_goes_only_to_the_same_source_file(tmp_path):
    store, first, same, other = folders = [tmp_path / name for name in "abcd"]
    for folder in folders:
        folder.mkdir()
    (first / "m.py").write_text("1")
    (other / "m.py").write_text("1")
    os.link(first / "m.py", same / "m.py")
    (first / "__pycache__").mkdir()
    (first / "__pycache__/m.cpython-311.pyc").write_text("compiled")
    bytecode.collect(store, first)
    bytecode.lend(store, same)
    bytecode.lend(store, other)
    assert (same / "__pycache__/m.cpython-311.pyc").read_text() == "compiled"
    assert not (other / "__pycache__").exists()


@pytest.mark.parametrize(
    ("case", "verdict", "severity", "summary", "mark"),
    [
        (FAULT, "broken", "error", "Huggingface_Hub 1.0 is too new.", "found"),
        (FAULT, "broken", "error", "It breaks timm.", "found"),
        (FAULT, "broken", "error", "timm-extras needs optimm.", "MISNAMED"),
        (FAULT, "ok", "warning", "timm may fail.", "MISSED"),
        (FAULT, "undecided", "error", "timm may fail.", "MISSED"),
        (FINE, "ok", "warning", "timm may fail.", "silent"),
        (FINE, "undecided", "error", "timm fails.", "FALSE-ALARM"),
        (FINE, "broken", "note", "Nothing.", "FALSE-ALARM"),
    ],
)
def test_how_a_report_is_marked(case, verdict, severity, summary, mark):
    report = {"verdict": verdict, "findings": [{"severity": severity, "summary": summary}]}
    assert judging.mark(report, case, [*case.disturbed, *case.failing]) == mark
    assert judging.mark(None, case, []) == "NO-REPORT"


def test_a_repair_may_replace_the_framework_only_if_that_was_disturbed():
    before, after = {"torch": "2.5.1", "timm": "1"}, {"torch": "2.6.0", "timm": "1"}
    assert judging.framework_replaced(FAULT, before, after)
    assert not judging.framework_replaced(replace(FAULT, changed=["torch"]), before, after)
    assert not judging.framework_replaced(FAULT, before, {**before, "timm": "2"})


def test_the_bars():
    found, missed = ({"check": mark, "verify": mark} for mark in ("found", "MISSED"))
    judged = [(FAULT, found)] * 3 + [(FAULT, missed), (FINE, {"check": "NO-REPORT"})]
    assert [str(f) for f in figures([(c, judging.Result(marks, {})) for c, marks in judged])] == [
        "No false alarm, check             0 of 1     0%   bar 100%   NOT MET",
        "Faults found, check               3 of 4    75%   bar  75%   met",
        "Faults found, check --verify      3 of 4    75%   bar  95%   NOT MET",
    ]


@pytest.mark.parametrize("bad", ["--workers=0", "--healthy=-1", "--stack=x", "--cudawhy=/no/such"])
def test_bad_options(bad, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--seed=0", bad])
    assert "error:" in capsys.readouterr().err
