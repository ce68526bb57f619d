"""A small round of the differential tool, on real packages from the registry."""

import shutil
import subprocess
import sys

import pytest

from tools.differential.main import main
from tools.differential.stacks import PYTHON


def has_python():
    return shutil.which("uv") and subprocess.call(["uv", "python", "find", "--quiet", PYTHON]) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the stacks are for Linux")
def test_a_small_round(tmp_path, capsys):
    if not has_python():
        pytest.skip(f"needs uv and Python {PYTHON}")

    def round_of(*options):
        sizes = ["--seed=0", "--stack=small", "--disturbed=2", "--healthy=2"]
        status, said = main([*sizes, f"--folder={tmp_path}", *options]), capsys.readouterr()
        return status, " ".join((said.out + said.err).split())

    status, said = round_of("--only=verify", "--only=fix")
    assert status == 0, said
    assert "No false alarm, check --verify 2 of 2" in said
    assert "Faults found, check --verify 2 of 2" in said
    assert "Repaired 2 of 2" in said
    assert "Undone 1 of 1" in said

    _, said = round_of("--only=check")
    assert "No false alarm, check 2 of 2" in said
    assert "broken check:found (install numpy==2." in said

    # A cudawhy that is content with everything, and mends nothing, does not pass.
    content = tmp_path / "content"
    content.write_text("""#!/bin/sh\necho '{"verdict": "ok", "findings": []}'\n""")
    content.chmod(0o755)
    status, said = round_of("--label=content", f"--cudawhy={content}")
    assert status == 1
    assert said.count("check:MISSED verify:MISSED fix:STILL-BROKEN") == 2
    assert list((tmp_path / "environments").iterdir()) == []
