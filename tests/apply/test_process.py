"""An installer's failure becomes one line that holds its reason, and no password."""

import io
import sys
import threading

import pytest

from cudawhy.apply.process import Failure, Runner
from cudawhy.apply.stages import Stages

TRACEBACK = "ERROR: Exception:\nTraceback (most recent call last):\n  File 'x'\nOSError: disk full"


@pytest.mark.parametrize(
    ("stdout", "stderr", "reason"),
    [
        (
            "",
            "Resolved 1\nerror: No solution\n  cause: too new",
            "error: No solution cause: too new",
        ),
        ("", TRACEBACK, "OSError: disk full"),
        ('{"solver_problems": [\n "nothing provides x"]}', "", "nothing provides x"),
        ("", "ERROR: 401 for http://me:secret@mirror/x", "ERROR: 401 for http://****@mirror/x"),
        ("", "", "exit status 3"),
    ],
)
def test_the_reason(stdout, stderr, reason):
    program = f"import sys; print({stdout!r}); print({stderr!r}, file=sys.stderr); sys.exit(3)"
    said = []
    with pytest.raises(Failure) as failure:
        Runner(said.append).run("Trying", (sys.executable, "-Sc", program), capture=True)
    assert str(failure.value) == f"Trying failed: {reason}"
    assert "secret" not in "".join(said)


def test_a_program_that_is_not_there(tmp_path):
    with pytest.raises(Failure, match="Trying failed: cannot run"):
        Runner().run("Trying", (str(tmp_path / "absent"),))


def test_a_long_stage_shows_the_installers_latest_line_on_a_terminal(monkeypatch):
    shown = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            shown.set()

    monkeypatch.setattr(sys, "stderr", Terminal())
    said = []
    stages = Stages(said.append)
    with stages.doing("Downloading"):
        stages.hear("  Downloading torch (864 MiB)")
        assert shown.wait(60)
    assert said == ["Downloading"]
    assert "s  Downloading torch (864 MiB)" in sys.stderr.getvalue()
    assert sys.stderr.getvalue().endswith(" \r")
