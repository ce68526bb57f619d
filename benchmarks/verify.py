"""`cudawhy check --verify` against one process that imports the same modules in turn."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys

from benchmarks.harness import CUDAWHY, measure, report

_IN_TURN = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter of a working stack of 120 packages or more")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    machine = ("--gpu", "RTX 4090", "--driver", "580.95.05")
    verify = [*CUDAWHY, "check", "--python", options.python, *machine, "--verify"]
    said = json.loads(subprocess.run([*verify, "--format", "json"], capture_output=True).stdout)
    steps = [step for step in said["verify"]["steps"] if not step["error"]]
    modules = [step["subject"] for step in steps if step["step"] == "import"]
    # Its first run leaves the bytecode that both then find.
    in_turn = [options.python, "-c", _IN_TURN, *modules]
    baseline = measure(in_turn, statuses=(0,), runs=options.runs)
    print(f"{len(modules)} imports in turn: {baseline.seconds:.3f} s")
    name = f"check --verify, with {len(steps) - len(modules)} steps"
    return 0 if report(name, measure(verify, runs=options.runs), baseline, 1.5) else 1


if __name__ == "__main__":
    sys.exit(main())
