"""`check --verify` on whole stacks of small packages, which really are imported."""

import fcntl
import socket

import pytest

from cudawhy.api.check import judge
from cudawhy.api.verify import run_members, verified
from cudawhy.model.details.stack import Skew
from cudawhy.model.installed import BrokenImport
from cudawhy.model.request import WhatIf, Where
from cudawhy.sources.where import observe
from cudawhy.watch.trial import running
from tests.apply.test_verify import make
from tests.support.binaries import library
from tests.support.environments import other_python


def add(env, name, source="", requires=("torch",), module=None, **others):
    module = module or name.replace("-", "_")
    files = {"__init__": source, **others}
    paths = [env.write(f"{module}/{file}.py", text) for file, text in files.items()]
    env.install(name, "1.0", paths, requires)


def hidden(source):
    """Out of reach of the rules that only read."""
    return f"exec({source!r})"


def failures(snapshot, only=()):
    return tuple(one for one in run_members(snapshot, only).faults if one.severity == "error")


def snapshot_of(env):
    return observe(Where(str(env.python)), WhatIf(("A100",), "580.95.05"))[0]


def errors(parsed):
    return [found for found in parsed["findings"] if found["severity"] == "error"]


def imported(parsed):
    steps = parsed["verify"]["steps"]
    return {step["subject"] for step in steps if step["step"] == "import" and not step["error"]}


@pytest.fixture
def env(tmp_path):
    return make(tmp_path / "env")


@pytest.fixture(params=["fork", "spawn"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(running, "FORKS", request.param == "fork")


def test_it_imports_what_a_user_would_and_says_so_first(env):
    names = ("vision", "tests", "examples", "_private")
    files = [env.write(f"{n}/__init__.py", "" if n == "vision" else "1 / 0") for n in names]
    env.install("seeing", "1.0", files, ["torch"])
    add(env, "outsider", "1 / 0", requires=())
    parsed = env.check("--verify")
    assert imported(parsed) == {"torch", "vision"}
    assert parsed["headline"] == (
        "This environment should run on the GPU: 2 packages were imported and 1 tried on the CPU; "
        "no kernel ran on a GPU."
    )


@pytest.mark.parametrize("version", [None, "3.6"])
@pytest.mark.parametrize(
    ("source", "kind", "wanted"),
    [
        ("from hub import fetch", "name", "hub.fetch"),
        ("import hub.files", "module", "hub.files"),
        ("import hub; hub.fetch", "name", "hub.fetch"),
        ("import hub; hub.Client().token", "name", "hub.Client.token"),
        (
            "try: from hub import fetch\nexcept ImportError as e: raise RuntimeError('no') from e",
            "name",
            "hub.fetch",
        ),
        (
            "from hub import login\nlogin(token=1)",
            "other",
            "TypeError: login() got an unexpected keyword argument 'token'",
        ),
    ],
)
def test_a_failure_names_both_sides(source, kind, wanted, version, tmp_path):
    python = version and (other_python(version) or pytest.skip(f"no Python {version}"))
    env = make(tmp_path / "env", python=python)
    add(env, "model-hub", "class Client: pass\ndef login(): pass", (), module="hub")
    add(env, "loader", source, ["model-hub"])
    add(env, "painter", "import loader", ["torch", "loader"])
    (failed,) = failures(snapshot_of(env))
    assert failed.skew == Skew("painter", "loader", "model-hub", kind, wanted)
    assert "painter/__init__.py" in failed.error and "cudawhy" not in failed.error


def test_one_root_is_one_finding(env):
    add(env, "hub", requires=())
    add(env, "base", hidden("from hub import fetch"), ["torch", "hub"])
    for name in ("left", "right"):
        add(env, name, "import base", ["torch", "base"])
    (found,) = errors(env.check("--verify"))
    assert found["summary"] == (
        "left 1.0 fails: base 1.0 needs hub.fetch, which hub 1.0 does not have."
    )
    assert found["evidence"][-1]["fact"] == "it also takes down right and base"
    assert found["commands"][0][2:5] == ["cudawhy", "fix", "--verify"]
    ignored = env.check("--verify", "--ignore", found["code"])
    assert ignored["verdict"] == "ok" and "has no other error" in ignored["headline"]


def test_a_missing_requirement_is_installed_by_its_declared_name(env):
    add(env, "painter", hidden("import colour"), ["torch", "python-colour>=2"])
    (found,) = env.check("--verify")["findings"]
    assert (found["code"], found["severity"]) == ("requirement-missing", "error")
    assert "python-colour>=2" in found["commands"][0]


def test_a_module_that_nobody_declares_is_not_guessed_to_be_a_package(env):
    add(env, "painter", hidden("import colour"))
    assert failures(snapshot_of(env))[0].skew == Skew("painter", "painter", "", "module", "colour")


def test_a_package_that_lacks_its_own_module_is_reinstalled(env):
    add(env, "painter", hidden("import painter.brush"))
    (found,) = errors(env.check("--verify"))
    assert found["commands"][0][-3:] == ["--force-reinstall", "--no-deps", "painter==1.0"]


def test_the_run_confirms_what_was_read(env):
    add(env, "hub", requires=())
    add(env, "painter", "from hub import fetch", ["torch", "hub"])
    (read,), (run,) = errors(env.check()), errors(env.check("--verify"))
    assert run["summary"] == read["summary"]
    assert run["evidence"][-1]["fact"].startswith("`import painter` failed: ImportError")


def test_the_run_withdraws_what_was_misread(env):
    add(env, "hub", requires=())
    add(env, "painter", requires=["torch", "hub"])
    misread = BrokenImport("painter", "painter", "hub", "name", "hub.fetch", "painter", "a.py:1")
    snapshot = snapshot_of(env)._replace(broken_imports=(misread,))
    before = judge([snapshot])
    after = verified(before, snapshot, run_members(snapshot))
    assert (before.verdict, after.verdict, after.findings, after.plan) == ("broken", "ok", (), None)


def test_a_dependency_that_nothing_imports_may_fail(tmp_path):
    env = make(tmp_path / "env", requires=['triton; python_version < "4"'])
    add(env, "triton", "import setuptools", ())
    parsed = env.check("--verify")
    assert (parsed["verdict"], parsed["findings"]) == ("ok", [])
    assert "1 of 2 packages" in parsed["headline"]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("raise RuntimeError('Found no NVIDIA driver on your system')", "NVIDIA's driver"),
        ("raise KeyError('DISPLAY')", "a display"),
        ("import os; open(os.path.expanduser('~/words.txt'))", "an empty home"),
        ("import urllib.request as r; r.urlopen('http://127.0.0.1:PORT', timeout=5)", "no network"),
    ],
)
def test_what_this_machine_lacks_proves_nothing(source, why, env):
    with socket.create_server(("127.0.0.1", 0)) as server:
        add(env, "painter", source.replace("PORT", str(server.getsockname()[1])))
        parsed = env.check("--verify")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (parsed["verdict"], errors(parsed)) == ("ok", [])
    assert why in parsed["unknowns"][-1]["why"]


@pytest.mark.parametrize(("extra", "verdict"), [("plots", "ok"), ("dev", "broken")])
def test_an_optional_extra_is_only_a_warning(extra, verdict, env):
    add(env, "painter", hidden("import colour"), ["torch", f"colour; extra == '{extra}'"])
    parsed = env.check("--verify")
    assert parsed["verdict"] == verdict and "needs colour" in parsed["findings"][0]["summary"]


@pytest.mark.parametrize(
    ("source", "is_fault"),
    [
        ("", False),
        ("def __getattr__(name): raise AttributeError(name)", False),
        ("def create_model(): pass", False),
        ("def create_model(name): raise RuntimeError('Unknown model')", False),
        ("def create_model(name): import an_optional_extra", False),
        ("def create_model(name): import torch; torch.compile", True),
        ("def create_model(name): import timm.layers", True),
    ],
)
def test_a_step_counts_only_where_the_package_itself_is_let_down(source, is_fault, env):
    add(env, "timm", source, layers="raise TypeError('as it was imported')")
    assert [failed.step.name for failed in failures(snapshot_of(env))] == ["model"] * is_fault


def test_a_lazy_package_with_no_step_is_asked_for_its_names(env):
    lazy = "__all__ = ['Brush']\ndef __getattr__(name): import painter.brush"
    add(env, "painter", lazy, brush="from torch import compile")
    assert [failed.skew.wanted for failed in failures(snapshot_of(env))] == ["torch.compile"]


def test_a_crash_and_a_hang_leave_the_others_to_run(env, either_way):
    add(env, "a-crash", "import os; os.abort()")
    add(env, "b-hang", "import time; time.sleep(600)")
    add(env, "c-fine")
    run = run_members(snapshot_of(env), seconds=5)
    assert [(failed.module, failed.error) for failed in run.faults] == [
        ("a_crash", "Aborted (signal 6)")
    ]
    assert [unknown.what for unknown in run.unknowns] == ["whether b_hang runs"]
    assert [step.error for step in run.trials[-1].steps] == [None]


def test_a_trial_that_cannot_go_on_blames_no_package(tmp_path):
    no_memory = "import os\ndef _refuse(): raise OSError(12, 'No memory')\nos.fork = _refuse\n"
    parsed = make(tmp_path / "env", start=no_memory).check("--verify")
    assert (parsed["verdict"], parsed["findings"]) == ("undecided", [])
    assert "No memory" in parsed["headline"]


def test_a_member_is_not_blamed_for_its_neighbour(env, either_way, monkeypatch):
    monkeypatch.setattr(running, "workers_allowed", lambda: 1)
    add(env, "a-vandal", "import torch; del torch.ones")
    add(env, "b-victim", "import torch; torch.ones")
    assert failures(snapshot_of(env)) == ()


def test_the_framework_is_imported_once(tmp_path):
    count = tmp_path / "count"
    env = make(tmp_path / "env", start=f"open({str(count)!r}, 'a').write('x')\n")
    for name in "abc":
        add(env, name, "import torch; 1 / 0")
    assert (len(failures(snapshot_of(env))), count.read_text()) == (3, "x")
    assert [failed.module for failed in failures(snapshot_of(env), only=["b", "absent"])] == ["b"]


def test_a_framework_that_fails_is_the_only_finding(tmp_path, either_way):
    env = make(tmp_path / "env", start="1 / 0\n")
    add(env, "painter", "import torch")
    snapshot = snapshot_of(env)
    (found,) = verified(judge([snapshot]), snapshot, run_members(snapshot)).findings
    assert found.summary.startswith("torch 2.5.1+cu124 fails: ZeroDivisionError")


def test_a_library_that_only_torch_brings_is_a_matter_of_order(tmp_path):
    brought = library(tmp_path / "libbrought.so.1")
    env = make(tmp_path / "env", start=f"import ctypes; ctypes.CDLL({str(brought)!r})\n")
    env.add_numpy("2.0.0")
    add(env, "engine", "import ctypes; ctypes.CDLL('libbrought.so.1')", ["numpy"])
    found = next(f for f in env.check("--verify")["findings"] if f["subject"] == "engine")
    assert (found["code"], found["severity"], found["remedy"]) == (
        "verify-needs-import-order",
        "warning",
        "Put `import torch` before `import engine` in your program.",
    )


def test_no_file_or_process_is_left_behind(env, tmp_path, monkeypatch):
    for name in ("HOME", "TMPDIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    lock = tmp_path / "lock"
    litter = (
        "import fcntl, os, subprocess, tempfile\n"
        "open('here', 'w'); open(os.path.expanduser('~/there'), 'w'); tempfile.mkdtemp()\n"
        f"held = open({str(lock)!r}, 'w'); fcntl.flock(held, fcntl.LOCK_EX)\n"
        "subprocess.Popen(['sleep', '60'], stdin=held)"
    )
    add(env, "messy", litter)
    before = set(tmp_path.rglob("*"))
    assert "messy" in imported(env.check("--verify", "--no-cache", cwd=tmp_path))
    assert set(tmp_path.rglob("*")) - before == {lock}
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # `sleep` held it while it lived
