"""`fix --verify` with real installers, small indexes and real imports."""

import shutil
import subprocess
import sys
import tarfile

import pytest

from cudawhy.api import fix_search
from cudawhy.api.fix import apply_fix, show_fix
from cudawhy.model.request import WhatIf, Where
from tests.apply.test_verify import TORCH
from tests.support.binaries import library
from tests.support.cli import cudawhy, refusal, report
from tests.support.dated_index import DatedIndex
from tests.support.environments import Environment
from tests.support.index import Venv, configure

MACHINE = ("--gpu", "T4", "--driver", "550.54.15")
WHAT_IF = WhatIf(("T4",), "550.54.15")
WORKING_TORCH = TORCH.replace("FAULT", "pass").replace("GPUS", "0")
CONVERSION = """
Tensor.cpu = lambda self: self
Tensor.numpy = lambda self: types.SimpleNamespace(sum=lambda: 2)
"""
both = pytest.mark.parametrize("installer", ["uv", "pip"])


@pytest.fixture
def index(tmp_path, monkeypatch):
    """hub 2 dropped the name that painter 1 imports; painter 2 uses the new one."""
    served = DatedIndex(tmp_path / "index")
    served.release("numpy", "1.26.4", "2024-02-01")
    served.release("hub", "1.0", "2021-01-01", "older = 1")
    served.release("hub", "1.1", "2022-01-01", "old = 1")
    served.release("hub", "2.0", "2024-01-01", "new = 1")
    served.release("hub", "2.1", "2024-06-01", "new = 1")
    served.release("painter", "1.0", "2022-03-01", "from hub import old", ["numpy", "hub"])
    configure(monkeypatch, served, tmp_path)
    yield served
    served.close()


def add_later_painters(index):
    index.release("painter", "2.0", "2024-07-01", "from hub import new", ["numpy", "hub>=2"])
    index.release("painter", "3.0", "2025-09-01", "from hub import new", ["numpy", "hub>=2"])


def make(tmp_path, *pins, installer="uv"):
    venv = Venv.create(
        tmp_path / "env", "--no-deps", "numpy==1.26.4", *pins, pip=installer == "pip"
    )
    for path in venv.site.glob("*.dist-info/INSTALLER"):
        path.unlink()
        path.write_text(installer)
    return venv


def fix(venv, *options):
    return ("fix", "--verify", "--python", venv.prefix, *MACHINE, *options)


def builds(parsed):
    return {build["name"]: build["version"] for build in parsed["plan"]["builds"]}


def outcomes(parsed):
    tried = parsed["search"]["tried"]
    return [(one["change"], one["outcome"]) for one in tried if one["outcome"] != "unavailable"]


def imports(venv, *modules):
    program = f"import {', '.join(modules)}"
    return not subprocess.run([venv.python, "-Bc", program], capture_output=True).returncode


@both
def test_the_provider_goes_back_to_the_consumers_time_and_undo_restores(tmp_path, index, installer):
    venv = make(tmp_path, "painter==1.0", "hub==2.1", installer=installer)
    before = venv.tree()
    shown = report(*fix(venv))
    assert (builds(shown), shown["plan"]["assurance"]) == ({"hub": "1.1"}, "imported")
    assert outcomes(shown) == [("hub 1.1", "works")]
    assert shown["findings"][0]["remedy"] == "Install hub 1.1."
    assert "hub==1.1" in shown["plan"]["steps"][0]["argv"]
    assert venv.tree() == before

    done = report(*fix(venv, "--apply", "--yes"))
    assert done["fix"]["changes"] == [{"name": "hub", "old": "2.1", "new": "1.1"}]
    ran = [step for step in done["verify"]["steps"] if step["subject"] == "painter"]
    assert [step["error"] for step in ran] == [None]
    assert imports(venv, "painter")
    assert cudawhy("fix", "--undo", "--python", venv.prefix).returncode == 0
    assert venv.tree() == before


@both
def test_the_first_consumer_after_the_provider_where_another_needs_that(tmp_path, index, installer):
    add_later_painters(index)
    index.release("reader", "1.0", "2024-07-01", "from hub import new", ["numpy", "hub>=2"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "reader==1.0", installer=installer)
    shown = report(*fix(venv))
    assert outcomes(shown) == [("painter 2.0", "works")]


def test_a_move_that_breaks_what_worked_does_not_count(tmp_path, index):
    index.release("reader", "1.0", "2024-07-01", "from hub import new", ["numpy", "hub"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "reader==1.0")
    before = venv.tree()
    done = report(*fix(venv, "--apply", "--yes"))
    assert (done["verdict"], done["plan"], done["fix"]["outcome"]) == ("broken", None, "nothing")
    assert ("hub 1.1", "breaks") in outcomes(done)
    assert "fix --verify" not in str(done["findings"])
    assert venv.tree() == before
    text = " ".join(cudawhy(*fix(venv)).stdout.split())
    assert "breaks: `import reader` failed: ImportError: cannot import name 'new'" in text
    assert "No repair was found in" in text


def test_what_a_move_breaks_may_move_too(tmp_path, index):
    index.release("reader", "0.5", "2022-02-01", "from hub import old", ["numpy", "hub"])
    index.release("reader", "1.0", "2024-07-01", "from hub import new", ["numpy", "hub"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "reader==1.0")
    assert builds(report(*fix(venv))) == {"hub": "1.1", "reader": "0.5"}


@both
def test_an_index_without_dates_is_stepped_through(tmp_path, index, installer):
    venv = make(tmp_path, "painter==1.0", "hub==2.1", installer=installer)
    index.forget_dates()
    assert outcomes(report(*fix(venv))) == [("hub 2.0", "fails"), ("hub 1.1", "works")]


@both
def test_two_faults_get_two_moves(tmp_path, index, installer):
    index.release("codec", "1.0", "2022-01-01")
    index.release("player", "1.0", "2022-03-01", "import codec", ["numpy", "codec"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "player==1.0", installer=installer)
    done = report(*fix(venv, "--apply", "--yes"))
    assert {one["name"]: one["new"] for one in done["fix"]["changes"]} == {
        "codec": "1.0",
        "hub": "1.1",
    }
    assert imports(venv, "painter", "player")


def test_a_move_that_a_later_one_makes_needless_is_left_out(tmp_path, index):
    """The static plan takes NumPy 1 for player 1.0, whose import fails for another reason."""
    index.release("numpy", "2.0.2", "2024-08-01")
    built = library(
        tmp_path / "_ext.so",
        ["PyInit__ext"],
        strings=["numpy.core._multiarray_umath", "_ARRAY_API"],
    )
    files = {
        "player/__init__.py": "from hub import gone\nfrom . import _ext",
        "player/_ext.abi3.so": built.read_bytes(),
    }
    index.date("player", index.add("player", "1.0", files, ["numpy", "hub"]).name, "2024-06-02")
    index.release("player", "2.0", "2024-07-01", "import hub", ["numpy", "hub"])
    venv = make(tmp_path, "player==1.0", "hub==2.1")
    venv.install("numpy==2.0.2")
    shown = report(*fix(venv))
    assert outcomes(shown)[0] == ("numpy 1.26.4", "helps")
    assert builds(shown) == {"player": "2.0"}


def test_the_plan_names_the_dependencies_that_the_trial_had(tmp_path, index):
    index.release("bits", "1.0", "2021-01-01")
    index.release("bits", "2.0", "2025-06-01", "raise ImportError('too new')")
    index.release("codec", "1.0", "2022-01-01", "import bits", ["bits"])
    index.release("player", "1.0", "2022-03-01", "import codec", ["numpy", "codec"])
    venv = make(tmp_path, "player==1.0")
    assert builds(report(*fix(venv))) == {"codec": "1.0", "bits": "1.0"}


def test_a_name_that_is_only_guessed_is_never_installed(tmp_path, index):
    index.release("helpers", "1.0", "2022-01-01")
    index.release("player", "1.0", "2022-03-01", "import helpers", ["numpy"])
    shown = report(*fix(make(tmp_path, "player==1.0")))
    assert shown["plan"] is None
    assert not [path for path in index.requests if "helpers" in path]


def test_a_known_issue_gives_the_shortest_way(tmp_path, index):
    for version, day, code in (
        ("0.20.0", "2024-01-01", "cached_download = 1"),
        ("0.25.2", "2024-10-01", "cached_download = 1"),
        ("0.30.0", "2025-04-01", ""),
    ):
        index.release("huggingface-hub", version, day, code)
    code = "from huggingface_hub import cached_download"
    index.release("drawer", "1.0", "2024-01-15", code, ["numpy", "huggingface-hub"])
    venv = make(tmp_path, "drawer==1.0", "huggingface-hub==0.30.0")
    assert outcomes(report(*fix(venv))) == [("huggingface-hub 0.25.2", "works")]


@both
def test_files_that_a_rival_took_along_come_back(tmp_path, index, installer):
    venv = make(tmp_path, "painter==1.0", "hub==1.1", installer=installer)
    shutil.rmtree(venv.site / "hub")
    done = report(*fix(venv, "--apply", "--yes"))
    assert done["fix"]["changes"] == [{"name": "hub", "old": "1.1", "new": "1.1"}]
    assert imports(venv, "painter")


def test_a_rival_that_overwrote_the_files_goes(tmp_path, index):
    index.release("hub-lite", "1.0", "2023-01-01", "lite = 1", module="hub")
    venv = make(tmp_path, "painter==1.0", "hub==1.1")
    venv.install("hub-lite")
    report(*fix(venv, "--apply", "--yes"))
    assert venv.packages() == {"hub": "1.1", "numpy": "1.26.4", "painter": "1.0"}
    assert imports(venv, "painter")


@both
def test_no_source_distribution_is_built(tmp_path, index, installer):
    index.release("player", "1.0", "2022-03-01", "import codec", ["numpy", "codec"])
    (tmp_path / "setup.py").write_text(f"open({str(tmp_path / 'built')!r}, 'w')")
    (index.folder / "codec").mkdir()
    with tarfile.open(index.folder / "codec/codec-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "codec-1.0/setup.py")
    shown = report(*fix(make(tmp_path, "player==1.0", installer=installer)))
    assert shown["search"]["trials"] == 0
    assert ("codec", "unavailable") in [
        (t["change"], t["outcome"]) for t in shown["search"]["tried"]
    ]
    assert not [path for path in index.requests if path.endswith(".tar.gz")]


@both
def test_the_framework_stays_although_a_newer_consumer_wants_another(tmp_path, index, installer):
    index.release("torch", "2.9.0", "2025-10-01")
    index.release("painter", "1.5", "2024-06-15", "from hub import new", ["torch", "hub>=2"])
    index.release("painter", "2.0", "2024-07-01", "from hub import new", ["torch>=2.9", "hub>=2"])
    index.release("reader", "1.0", "2024-07-01", "from hub import new", ["numpy", "hub>=2"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "reader==1.0", installer=installer)
    Environment(venv.prefix).add_torch(init=WORKING_TORCH + CONVERSION)
    shown = report(*fix(venv))
    assert builds(shown) == {"painter": "1.5"}


def test_a_companions_step_that_still_fails_is_not_taken_for_mended(tmp_path, index):
    """NumPy's conversion runs in torch's trial, and fails with this small torch."""
    venv = make(tmp_path, "painter==1.0", "hub==2.1")
    Environment(venv.prefix).add_torch(init=WORKING_TORCH)
    shown = report(*fix(venv))
    assert (builds(shown), shown["plan"]["assurance"]) == ({"hub": "1.1"}, "resolved")
    assert "This does not mend torch." in shown["plan"]["notes"]


def test_a_move_that_the_rules_refuse_does_not_count(tmp_path, index):
    """NumPy 2 would mend the import, but this torch was built for NumPy 1."""
    index.release("numpy", "2.0.2", "2024-08-01", "new = 1")
    index.release("plotter", "1.0", "2024-09-01", "from numpy import new", ["numpy"])
    venv = make(tmp_path, "plotter==1.0")
    Environment(venv.prefix).add_torch("2.1.2", numpy="numpy.core._multiarray_umath")
    shown = report(*fix(venv))
    assert ("numpy 2.0.2", "breaks") in outcomes(shown)
    assert shown["plan"] is None


def test_a_fault_that_no_import_shows_keeps_the_static_plan(tmp_path, index):
    venv = make(tmp_path)
    Environment(venv.prefix).add_torch("1.12.1", "10.2", "sm_37 sm_50")
    static = report("fix", "--python", venv.prefix, *MACHINE)["plan"]
    assert static["assurance"] == "predicted"
    assert report(*fix(venv))["plan"] == static


def test_the_users_own_build_is_not_replaced(tmp_path, index):
    venv = make(tmp_path, "painter==1.0", "hub==2.1")
    (venv.site / "hub-2.1.dist-info/direct_url.json").write_text(
        '{"url": "file:///a", "dir_info": {}}'
    )
    shown = report(*fix(venv))
    assert shown["plan"] is None
    assert "hub did not come from an index, so no wheel may replace it" in str(
        shown["search"]["tried"]
    )


def test_a_package_of_condas_is_not_replaced_by_a_wheel(tmp_path, index):
    venv = make(tmp_path, "painter==1.0", "hub==2.1", installer="conda")
    (venv.prefix / "conda-meta").mkdir()
    record = '{"files": ["lib/python3/site-packages/hub-2.1.dist-info/METADATA"]}'
    (venv.prefix / "conda-meta/hub-2.1-0.json").write_text(record)
    shown = report(*fix(venv))
    assert shown["plan"] is None
    assert "hub is conda's, so no wheel may replace it" in str(shown["search"]["tried"])


def test_a_uv_project_gets_the_proven_version_in_its_files(tmp_path, index):
    project = tmp_path / "project"
    project.mkdir()
    text = '[project]\nname = "p"\nversion = "0"\ndependencies = ["painter"]\n'
    (project / "pyproject.toml").write_text(text)
    subprocess.run(["uv", "sync", "-q", "--python", sys.executable], cwd=project, check=True)
    venv = Venv(project / ".venv")
    assert report(*fix(venv, "--apply", "--yes"))["fix"]["outcome"] == "applied"
    assert "hub==1.1" in (project / "pyproject.toml").read_text()
    assert imports(venv, "painter")


def test_the_budget_ends_the_search(tmp_path, index, monkeypatch):
    venv = make(tmp_path, "painter==1.0", "hub==2.1")
    index.forget_dates()
    monkeypatch.setattr(fix_search, "MOST_TRIALS", 1)
    shown = show_fix(Where(venv.python), WHAT_IF, verify=True)
    assert (shown.plan, shown.fields["search"]["trials"]) == (None, 1)
    assert "No repair was found within" in shown.closing


def test_what_the_index_gains_after_the_proof_is_not_installed(tmp_path, index):
    venv = make(tmp_path, "painter==1.0", "hub==2.1")

    def approve(_):
        index.release("extra", "1.0", "2022-01-01")
        index.release("hub", "1.1+local", "2022-01-01", "old = 1", ["extra"])
        return True

    done = apply_fix(Where(venv.python), WHAT_IF, approve, verify=True).fields["fix"]
    assert done["outcome"] == "failed"
    assert "would also bring extra 1.0, which no trial had" in done["message"]
    assert venv.packages()["hub"] == "2.1"


def test_verify_needs_an_environment_on_this_machine(tmp_path):
    assert "--verify runs only" in refusal("fix", "--verify", "--root", tmp_path)
    assert "--verify does not go with --undo" in refusal("fix", "--verify", "--undo")


def test_a_package_outside_the_stack_is_not_broken_for_the_repair(tmp_path, index):
    index.release("website", "1.0", "2024-07-01", "from hub import new", ["hub>=2"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "website==1.0")
    shown = report(*fix(venv))
    assert ("hub 1.1", "breaks") in outcomes(shown)
    assert shown["plan"] is None


def test_a_declared_range_that_the_repair_leaves_is_named(tmp_path, index):
    index.release("website", "1.0", "2024-07-01", "import hub", ["hub>=2"])
    shown = report(*fix(make(tmp_path, "painter==1.0", "hub==2.1", "website==1.0")))
    assert builds(shown) == {"hub": "1.1"}
    assert shown["plan"]["notes"] == ["This leaves a declared requirement unmet: website's on hub."]


def test_a_package_that_rewrites_its_own_file_in_a_trial_leaves_the_real_one(tmp_path, index):
    source = (
        "import hub\nif not hasattr(hub, 'new'): open(__path__[0] + '/table.txt', 'w').write('old')"
    )
    files = {"reader/__init__.py": source, "reader/table.txt": "new"}
    index.add("reader", "1.0", files, ["numpy", "hub"])
    venv = make(tmp_path, "painter==1.0", "hub==2.1", "reader==1.0")
    assert builds(report(*fix(venv))) == {"hub": "1.1"}
    assert (venv.site / "reader/table.txt").read_text() == "new"


@pytest.mark.parametrize("words", ["hub is too old", "cannot connect to display"])
def test_what_worked_must_be_seen_to_work_again(tmp_path, index, words):
    update_check = (
        "import socket\ntry: socket.create_connection(('127.0.0.1', 9))\nexcept OSError: pass\n"
    )
    source = f"{update_check}import hub\nif not hasattr(hub, 'new'): raise RuntimeError({words!r})"
    index.release("reader", "1.0", "2024-07-01", source, ["numpy", "hub"])
    assert report(*fix(make(tmp_path, "painter==1.0", "hub==2.1", "reader==1.0")))["plan"] is None
