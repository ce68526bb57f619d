"""`check` and `check --verify` on a real stack of 120 packages or more."""

from __future__ import annotations

import json
import subprocess
import sys

from benchmarks.harness import CUDAWHY, import_torch, measure, parser, report

_LEAST_PACKAGES, _MEGABYTES = 120, 80
_MACHINE = ("--gpu", "RTX 4090", "--driver", "580.95.05")
_IN_TURN = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
"""


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--no-verify", action="store_true", help="time only the plain check")
    chosen = options.parse_args()
    python = chosen.torch_python
    saved = subprocess.check_output([*CUDAWHY, "snapshot", "--python", python, *_MACHINE])
    members = sum("role" in one for one in json.loads(saved)["installed"])
    if members < _LEAST_PACKAGES:
        options.error(f"its stack has only {members} packages")
    print(f"{members} packages in the stack")
    check, baseline = [*CUDAWHY, "check", "--python", python, *_MACHINE], import_torch(python)
    kept = [
        report("check --no-cache", measure([*check, "--no-cache"]), baseline, 0.30, _MEGABYTES),
        report("check, cached", measure(check), baseline, 0.10, _MEGABYTES),
        chosen.no_verify or _verify_keeps_its_limit(python, [*check, "--verify"]),
    ]
    return 0 if all(kept) else 1


def _verify_keeps_its_limit(python: str, verify: list[str]) -> bool:
    said = json.loads(subprocess.run([*verify, "--format", "json"], capture_output=True).stdout)
    steps = [step for step in said["verify"]["steps"] if not step["error"]]
    modules = [step["subject"] for step in steps if step["step"] == "import"]
    # Its first run leaves the bytecode that both then find.
    baseline = measure([python, "-c", _IN_TURN, *modules], statuses=(0,))
    print(f"{len(modules)} imports in turn: {baseline.seconds:.3f} s")
    name = f"check --verify, with {len(steps) - len(modules)} steps"
    return report(name, measure(verify), baseline, 1.5)


if __name__ == "__main__":
    sys.exit(main())
