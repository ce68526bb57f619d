"""Each row of the known issues is well formed, and does its job on its own example."""

import re

import pytest

from cudawhy.api.explain import explain_text
from cudawhy.knowledge.codes import codes
from cudawhy.knowledge.known_issues import known_issues
from tests.support.logs import SITE, episodes, traceback

FIELDS = {"message", "example", "code", "subject", "summary", "fixes", "source"}
CONDITIONS = {"role", "words", "versions", "in", "not_in", "ending", "may_follow", "pairs"}
# A line that puts a paste in each place that a row can be limited to.
SIGNS = {
    "windows": "OS: Windows 11",
    "macos": "OS: macOS 14",
    "wsl": "Under WSL 2:",
    "jetson": "On a Jetson Orin:",
    "colab": "On Colab:",
    "notebook": "In Jupyter:",
    "slurm": "In a Slurm job:",
    "container": "In Docker:",
    "kubernetes": "On Kubernetes:",
    "embedded": r"C:\app>.\python_embeded\python.exe main.py",
}


def paste(issue):
    places = (entry.split("|")[0] for entry in issue.row.get("in", ()))
    return "\n".join([*(SIGNS.get(place, place) for place in places), issue.row["example"]])


def test_there_are_enough_and_each_has_a_source():
    assert len(known_issues()) >= 150
    for name, issue in known_issues().items():
        assert FIELDS - {"fixes"} <= set(issue.row) <= FIELDS | CONDITIONS, name
        assert re.match(r"https://|PyPI: \S+ \d|The CUB headers|[Kk]ube", issue.row["source"]), name
        assert not codes()[issue.code].is_retired, name
        assert issue.row.get("fixes") or issue.role == "harmless", name


@pytest.mark.parametrize("name", known_issues())
def test_a_row_is_the_answer_to_its_example(name):
    issue = known_issues()[name]
    assert name in {event.kind for one in episodes(paste(issue)) for event in one.events}
    first = explain_text(paste(issue)).findings[0]
    assert first.summary.startswith(issue.summary.partition("{")[0])
    assert first.code == issue.code
    assert first.remedy
    assert not re.search(r"\{[a-z_]+\}", first.summary + first.remedy)


def test_a_version_outside_the_range_rules_a_row_out():
    error = traceback(
        r"C:\app\venv\Lib\site-packages\torch\__init__.py",
        error=r'OSError: [WinError 126] Error loading "C:\app\torch\lib\fbgemm.dll"',
    )
    assert "libomp140" in explain_text(error).headline
    assert "libomp140" not in explain_text(f"PyTorch version: 2.6.0+cu124\n{error}").headline


def test_of_two_rows_for_one_line_the_more_particular_wins():
    error = (
        "RuntimeError: An attempt has been made to start a new process before the current "
        "process has finished its bootstrapping phase."
    )
    assert "vLLM" in explain_text(traceback(f"{SITE}/vllm/engine.py", error=error)).headline
    assert "vLLM" not in explain_text(traceback("train.py", error=error)).headline
