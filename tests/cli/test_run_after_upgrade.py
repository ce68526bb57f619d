"""`run` points at the upgrade that broke a command, in packages that no rule knows."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cli.test_run import failure, remembered
from tests.support.cli import cudawhy
from tests.support.environments import Environment

SHELF = "def fetch(proxy=None): pass\ndef ratio(x): return 1 / x\nclass Box:\n    size = 1\n"
NEW_SHELF = "def fetch(): pass\ndef ratio(x): return 1 / x\nclass Box: pass\n"


def put(env, name, version, text="", requires=(), module=None):
    drop(env, name, module)
    env.install(name, version, [env.write(f"{module or name}/__init__.py", text)], requires)


def drop(env, name, module=None):
    for path in (*env.site.glob(f"{name}-*"), env.site / (module or name)):
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Environment(tmp_path / "env")
    put(made, "shelf", "1.0", SHELF + "LIMIT = 1\n")
    put(made, "painter", "2.0", "import shelf\ndef go(): shelf.fetch(proxy=1)", ["shelf>=1"])
    put(made, "bystander", "1.0")
    return made


def works(env, program):
    Path("main.py").write_text(program)
    assert cudawhy("run", "--", env.python, "main.py").returncode == 0
    put(env, "bystander", "9.0")


def fails(env):
    return failure(env.python, "main.py")[1]


def blamed(report):
    return [change["what"] for change in report.get("changes", ()) if change["codes"]]


def advice(report):
    """Each command, from the installer's verb on."""
    return [" ".join(argv[3:]) for found in report["findings"] for argv in found["commands"]]


@pytest.mark.parametrize(
    "program",
    [
        "from shelf import LIMIT",
        "import shelf\nshelf.LIMIT",
        "import shelf\nshelf.fetch(proxy=1)",
        "import painter\npainter.go()",
        "import shelf\ntry:\n    shelf.LIMIT\nexcept Exception as e:\n    raise SystemError from e",
    ],
)
def test_the_upgrade_is_named_with_the_way_back(env, program):
    works(env, program)
    put(env, "shelf", "2.0", NEW_SHELF)
    report = fails(env)
    assert "shelf went from 1.0 to 2.0" in report["headline"]
    assert (blamed(report), advice(report)) == (["shelf"], ["install shelf==1.0"])
    assert report["findings"][0]["commands"][0][0] == str(env.python)
    assert [change["what"] for change in report["changes"]] == ["shelf", "bystander"]


def test_an_optional_package_is_found_by_the_import_of_it(env):
    put(env, "painter", "2.0", "from shelf import fetch\ndef go(): fetch(proxy=1)")
    works(env, "import painter\npainter.go()")
    put(env, "shelf", "2.0", NEW_SHELF)
    assert advice(fails(env)) == ["install shelf==1.0"]


def test_what_needs_the_newer_version_goes_back_with_it(env):
    put(env, "framer", "1.0", requires=["shelf"])
    works(env, "from shelf import LIMIT")
    put(env, "shelf", "2.0", NEW_SHELF)
    put(env, "framer", "3.0", requires=["shelf>=2"])
    put(env, "newcomer", "1.0", requires=["shelf>=2"])
    report = fails(env)
    assert advice(report) == ["install shelf==1.0 framer==1.0"]
    assert "does not suit newcomer" in report["findings"][0]["remedy"]


def test_a_removed_package_comes_back_under_its_own_name(env):
    put(env, "pyink", "4.1", module="ink")
    works(env, "import ink")
    drop(env, "pyink", "ink")
    assert advice(fails(env)) == ["install pyink==4.1"]


def test_an_optional_package_that_breaks_an_import_is_removed(env):
    put(env, "painter", "2.0", "try:\n    import extra\nexcept ImportError:\n    pass")
    works(env, "import painter")
    put(env, "extra", "1.0", "import shelf\nshelf.NEWER")
    assert advice(fails(env)) == ["uninstall -y extra"]


@pytest.mark.parametrize(
    "edit",
    [
        "import shelf\nshelf.fecth()",
        "import shelf\nshelf.ratio(0)",
        "import shelf\nshelf.fetch(1, 2, 3)",
        "import shelf\n1 / 0",
    ],
)
def test_a_new_bug_in_the_program_is_not_blamed_on_an_upgrade(env, edit):
    works(env, "import shelf")
    put(env, "shelf", "2.0", NEW_SHELF)
    Path("main.py").write_text(edit)
    assert "shelf==1.0" not in json.dumps(fails(env))


@pytest.mark.parametrize(
    "fault",
    [
        "raise MemoryError",
        "raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 GiB')",
        "open('gone.csv')",
        "raise ConnectionError('refused')",
    ],
)
def test_nor_is_a_failure_of_the_world_inside_an_upgraded_package(env, fault):
    works(env, "import shelf\nshelf.fetch()")
    put(env, "shelf", "2.0", f"def fetch():\n    {fault}")
    report = fails(env)
    assert not blamed(report)
    assert "shelf==1.0" not in json.dumps(report)


def test_nor_a_traceback_that_the_program_survived(env):
    Path("number").write_text("1")
    works(
        env,
        "import shelf, traceback\ntry:\n    shelf.LIMIT\nexcept Exception:\n"
        "    traceback.print_exc()\n1 / int(open('number').read())",
    )
    put(env, "shelf", "2.0", NEW_SHELF)
    Path("number").write_text("0")
    assert not blamed(fails(env))


def test_a_failure_that_other_input_could_cause_is_only_a_lead(env):
    Path("number").write_text("1")
    works(env, "import shelf\nshelf.ratio(int(open('number').read()))")
    put(env, "shelf", "2.0", NEW_SHELF)
    Path("number").write_text("0")
    report = fails(env)
    root, lead = report["findings"]
    assert (root["code"], blamed(report)) == ("program-error", [])
    assert (lead["severity"], lead["certainty"]) == ("warning", "possible")


@pytest.mark.parametrize("version", ["1.0 --pre", "1.0;reboot", "1.0+mine", "1.0.dev3", ""])
def test_only_a_plain_release_reaches_the_command(env, version):
    works(env, "from shelf import LIMIT")
    for path in remembered():
        data = json.loads(path.read_text())
        next(one for one in data["installed"] if one["name"] == "shelf")["version"] = version
        path.write_text(json.dumps(data))
    put(env, "shelf", "2.0", NEW_SHELF)
    report = fails(env)
    assert (blamed(report), advice(report)) == (["shelf"], [])


def test_another_environment_s_failure_is_not_blamed_on_this_one(env, tmp_path):
    other = Environment(tmp_path / "other")
    put(other, "shelf", "1.0", "import os\nif os.path.exists('fail'):\n    os.nothing")
    command = ("--python", env.python, "--", other.python, "-c", "import shelf")
    assert cudawhy("run", *command).returncode == 0
    put(env, "shelf", "2.0", NEW_SHELF)
    Path("fail").touch()
    assert "went from" not in cudawhy("run", *command).stderr
