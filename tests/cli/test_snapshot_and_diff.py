import json
import shutil

import pytest

from cudawhy.sources.saved import load_snapshot
from tests.support.binaries import library
from tests.support.cli import codes, cudawhy, refusal, report
from tests.support.environments import Environment
from tests.support.nvml import K80, T4, configure, stand_in_driver

ON_A100 = ("--gpu", "A100", "--driver", "580.95.05")


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Environment(tmp_path / "home/alice/env")
    nvjitlink = ("nvidia-nvjitlink-cu12", "12.4.127", "libnvJitLink.so.12", "nvjitlink")
    needed = made.add_nvidia(*nvjitlink, defines=["__nvJitLinkComplete_12_4"])
    made.add_torch(
        "1.12.1", "11.3", "sm_50 sm_75 sm_80", needs=[needed], calls=["__nvJitLinkComplete_12_4"]
    )
    return made


def save(env, name, *options, **settings):
    assert (
        cudawhy("snapshot", "--python", env.python, "-o", name, *options, **settings).returncode
        == 0
    )
    return name


def culprits(parsed):
    return [change["what"] for change in parsed["changes"] if change["codes"]]


def test_a_snapshot_is_redacted_and_judged_alike_without_its_environment(env, tmp_path):
    printed = cudawhy("snapshot", "--python", env.python, "--gpu", "H100").stdout
    assert "alice" not in printed
    live = env.check("--gpu", "H100")
    (tmp_path / "s.json").write_text(printed)
    shutil.rmtree(env.folder)
    assert codes(report("check", "--snapshot", "s.json")) == codes(live) == ["gpu-newer-than-build"]


def test_a_service_s_gpus_go_into_one_snapshot(env):
    gpus = load_snapshot(save(env, "s.json", "--target", "kaggle")).machine.gpus
    assert [gpu.name for gpu in gpus] == ["Tesla P100", "Tesla T4", "L4"]


def test_another_gpu_comes_first_and_the_rest_is_folded(env, tmp_path):
    machine = {"LD_LIBRARY_PATH": stand_in_driver(tmp_path / "driver", [T4], driver="470.57.02")}
    save(env, "old.json", variables=machine)
    configure(tmp_path / "driver", [K80], driver="470.82.01")
    env.add_numpy("1.26.4")
    save(env, "new.json", variables=machine)
    done = cudawhy("diff", "old.json", "new.json")
    text = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert text.startswith(
        "BROKEN: GPU: Tesla T4 (7.5) to Tesla K80 (3.7); torch 1.12.1+cu113 has no code"
    )
    assert "no harm found: driver and numpy" in text
    backwards = report("diff", "new.json", "old.json")
    assert (backwards["verdict"], culprits(backwards), len(backwards["changes"])) == ("ok", [], 3)
    same = report("diff", "new.json", "new.json")
    assert (same["verdict"], same["findings"], same["changes"]) == ("broken", [], [])
    assert "broken before" in same["headline"]


@pytest.mark.parametrize(
    ("fault", "variables", "culprit"),
    [
        ({}, {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES: unset to empty"),
        (
            {"nvmlInit_v2": 18, "cuInit": 803},
            {},
            "the driver's answer: fine to nvmlInit gives error 18",
        ),
    ],
)
def test_a_gpu_that_went_away_is_blamed_on_why(env, tmp_path, fault, variables, culprit):
    machine = {"LD_LIBRARY_PATH": stand_in_driver(tmp_path / "driver", [T4])}
    save(env, "old.json", variables=machine)
    configure(tmp_path / "driver", [T4], fail=fault)
    parsed = report("diff", "old.json", "--python", env.python, variables={**machine, **variables})
    assert parsed["headline"].startswith(culprit), parsed["changes"]


def test_redaction_is_no_change(env):
    parsed = report("diff", save(env, "old.json", *ON_A100), "--python", env.python, *ON_A100)
    assert (parsed["verdict"], parsed["changes"]) == ("ok", [])


def test_a_removed_wheel_is_blamed_for_its_library(env):
    save(env, "old.json", *ON_A100)
    for path in env.site.glob("nvidia*"):
        shutil.rmtree(path)
    parsed = report("diff", "old.json", "--python", env.python, *ON_A100)
    assert culprits(parsed) == ["nvidia-nvjitlink-cu12", "libnvJitLink.so.12"]


def test_a_variable_is_blamed_for_the_copy_that_it_lets_win(env, tmp_path):
    needed = env.site / "nvidia/nvjitlink/lib/libnvJitLink.so.12"
    env.add_torch(
        "1.12.1",
        "11.3",
        "sm_80",
        needs=[needed],
        calls=["__nvJitLinkComplete_12_4"],
        search="runpath",
    )
    save(env, "old.json", *ON_A100)
    older = library(tmp_path / "cuda/libnvJitLink.so.12")
    variables = {"LD_LIBRARY_PATH": older.parent, "CUDA_HOME": tmp_path}
    parsed = report("diff", "old.json", "--python", env.python, *ON_A100, variables=variables)
    assert culprits(parsed) == ["LD_LIBRARY_PATH", "libnvJitLink.so.12"]


def test_a_snapshot_s_interpreter_is_never_run(env, tmp_path):
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\n")
    trap.chmod(0o755)
    data = json.loads((tmp_path / save(env, "s.json", "--gpu", "H100")).read_text())
    data["interpreter"].update(executable=str(trap), prefix="\x1b[2J")
    (tmp_path / "s.json").write_text(json.dumps(data))
    for command in (
        "diff s.json",
        "diff s.json s.json",
        "check --snapshot s.json",
        "fix --snapshot s.json --apply --yes",
    ):
        assert "\x1b" not in cudawhy(*command.split()).stdout
    assert not (tmp_path / "sprung").exists()


def test_wrong_usage(env):
    save(env, "s.json", *ON_A100)
    assert "not both" in refusal("diff", "s.json", "s.json", "--python", env.python)
    assert "gone.json: No such file" in refusal("diff", "gone.json")
    assert "cannot write no/s.json" in refusal(
        "snapshot", "--python", env.python, "-o", "no/s.json"
    )
    assert "--collector takes only" in refusal("snapshot", "--collector", "--gpu", "T4")


def test_a_framework_that_is_gone_is_not_called_harmless(env):
    save(env, "good.json", *ON_A100)
    for path in env.site.glob("torch*"):
        shutil.rmtree(path)
    said = cudawhy("diff", "good.json", "--python", env.python, *ON_A100).stdout
    assert "This environment no longer has torch." in said
    assert "no harm" not in said


def test_any_package_s_change_is_listed_and_the_long_tail_folded(env):
    save(env, "old.json", *ON_A100)
    for number in range(30):
        env.install(f"aside{number}", "1.0")
    env.install("painter", "1.0", requires=["torch"])
    arguments = ("diff", "old.json", "--python", env.python, *ON_A100)
    changes = report(*arguments)["changes"]
    assert (len(changes), changes[0]["what"], changes[0]["new"]) == (31, "painter", "1.0")
    assert "and 15 more" in " ".join(cudawhy(*arguments).stdout.split())


def test_an_older_snapshot_says_what_it_cannot_compare(env, tmp_path):
    env.install("aside", "1.0")
    data = json.loads((tmp_path / save(env, "old.json", *ON_A100)).read_text())
    del data["installed"]
    (tmp_path / "old.json").write_text(json.dumps(data))
    parsed = report("diff", "old.json", "--python", env.python, *ON_A100)
    assert (parsed["verdict"], parsed["changes"]) == ("ok", [])
    assert parsed["unknowns"][0]["why"] == "there is no list of them in old.json"
