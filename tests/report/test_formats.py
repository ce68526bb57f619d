import json
import os
import pty
import subprocess
import sys

import pytest

from cudawhy.api.check import judge
from cudawhy.formats.shell import command_line
from cudawhy.knowledge.codes import finding
from cudawhy.model.evidence import Origin
from cudawhy.model.host import Host
from cudawhy.model.machine import Machine
from cudawhy.model.report import Report
from cudawhy.report.escape import markdown_text
from cudawhy.report.formats import render
from tests.support.plans import installed
from tests.support.snapshots import package, snapshot

HOSTILE = "\x1b[2J\u202e<img src=x> [a](http://b) @all ```\n# title"
WORDS = [
    "a b",
    "it's",
    "$(id)",
    "`id`",
    "numpy<2",
    "*",
    "",
    "x;y",
    "~",
    "a\\b",
    "tf[and-cuda]",
    "#",
]


@pytest.fixture(scope="module")
def broken():
    torch = package("torch", "1.12.1", "10.2", "sm_37 sm_50 sm_60 sm_70", variant="cu102")
    return judge([snapshot(torch, gpu="RTX 3050 Ti", driver="525.89.02", python="3.9.18")])


def test_the_text_fits_one_screen_and_reads_in_order(broken):
    lines = render(broken, "text").splitlines()
    assert len(lines) <= 30
    assert all(len(line) <= 80 for line in lines if "pip install" not in line)
    text = "\n".join(lines)
    parts = [
        "BROKEN: torch 1.12.1+cu102 has no code",
        "Fix:",
        "pip install",
        "arch-unsupported [gpu-newer-than-build]",
        "built for 3.7",
        "capability 8.6",
        "  GPU ",
        "Driver ",
        "Packages",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)


def flowing(*packages, **setting):
    return " ".join(render(judge([snapshot(*packages, **setting)]), "text").split())


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places) and all(text.count(part) == 1 for part in parts)


def test_a_command_comes_before_the_alternatives_to_it():
    text = flowing(installed("torch", "2.14.1"), driver="535.104.05")
    assert in_order(text, "Fix: Install torch", "pip install", "Or update the driver", "Cause:")


def test_a_second_error_that_the_plan_mends_points_to_it():
    vision = installed("torchvision", "0.19.1")
    text = flowing(installed("torch", "2.5.1"), vision, gpu="RTX 5090")
    assert in_order(text, "Install torch 2.7.1", "error: companion-mismatch", "Fix: As above.")


def test_a_plan_for_another_fault_is_not_shown_as_the_fix_of_the_first():
    environment = snapshot(installed("torch", "2.5.1"), installed("torchvision", "0.19.1"))
    without_gpu = environment._replace(machine=Machine("linux", "x86_64", (), host=Host(pci=())))
    text = render(judge([without_gpu]), "text")
    assert in_order(text, "Cause: no-nvidia-gpu", "error: companion-mismatch", "pip install")


def test_the_words_of_a_later_step_stay_above_its_lines():
    text = flowing(installed("onnxruntime", "1.22.0"))
    assert in_order(text, "pip install", "whenever it is imported", "cudawhy fix --apply")


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_every_format_shows_cause_and_code(broken, form):
    assert all(
        f.cause in render(broken, form) and f.code in render(broken, form) for f in broken.findings
    )


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_users_text_stays_text(form):
    facts = [Origin(HOSTILE).shows(HOSTILE)]
    found = finding(
        "file-damaged",
        HOSTILE,
        HOSTILE,
        facts,
        HOSTILE,
        commands=[("ls", HOSTILE)],
        snippet=HOSTILE,
    )
    shown = render(Report("broken", HOSTILE, (found,), stack=(("GPU", HOSTILE),)), form)
    assert not {"\x1b", "\u202e"} & set(shown)
    if form == "json":
        assert json.loads(shown)["findings"][0]["summary"] == HOSTILE
    if form == "markdown":
        prose = "".join(shown.split("\n````")[::2])
        assert not any(markup in prose for markup in ("<img", " [a](", "@all", "\n# title"))


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("run `a <b>` now", "run `a <b>` now"),
        ("`<b>", "\\`&lt;b&gt;"),
        ("`a``<b>`", "\\`a\\`\\`&lt;b&gt;\\`"),
        ("\\`<b>`", "\\\\`<b>`"),
    ],
)
def test_only_a_sound_code_span_is_kept(text, escaped):
    assert markdown_text(text) == escaped


def test_a_posix_shell_reads_back_each_word():
    line = command_line(["printf", "%s|", *WORDS], "posix")
    assert (
        subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout.split("|")[:-1]
        == WORDS
    )


@pytest.mark.parametrize(
    ("shell", "argv", "line"),
    [
        (
            "powershell",
            ["C:/Program Files/python.exe", "numpy<2"],
            "& 'C:/Program Files/python.exe' 'numpy<2'",
        ),
        (
            "cmd",
            ["C:/Program Files/python.exe", "numpy<2"],
            '"C:/Program Files/python.exe" "numpy<2"',
        ),
        ("powershell", ["export", "A=b"], "$env:A = 'b'"),
        ("csh", ["export", "A=/b c"], "setenv A '/b c'"),
        ("fish", ["unset", "A"], "set -e A"),
        ("posix", ["export", "A=/b c"], "export A='/b c'"),
    ],
)
def test_each_shell_gets_its_own_words(shell, argv, line):
    assert command_line(argv, shell) == line


@pytest.mark.parametrize(
    ("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_on_a_terminal(variables, coloured):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cudawhy", "codes", "file-damaged"]
    subprocess.run(
        command, stdout=theirs, env={**os.environ, "TERM": "xterm", **variables}, check=True
    )
    assert (b"\x1b[" in os.read(ours, 4096)) is coloured
    os.close(ours)
    os.close(theirs)
