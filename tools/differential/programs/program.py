"""A stack's program: `program.py NOTES STEP...`, where a step is import:MODULE, job:PACKAGE or,
for a package that may have no job, extra:PACKAGE.

NOTES is rewritten before each step, so that it names the step even if the interpreter crashes.
"""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

JOBS = ("data_jobs", "model_jobs")


def take(step: str) -> None:
    kind, name = step.split(":")
    if kind == "import":
        if not getattr(importlib.import_module(name), "__file__", None):
            raise ImportError(f"only an empty folder is left of {name}")
    elif kind == "job" or job_of(name):
        job_of(name)()


def job_of(package: str) -> Any:
    functions = {key: job for file in JOBS for key, job in vars(__import__(file)).items()}
    return functions.get("use_" + package.replace("-", "_"))


def frames_of(error: Any) -> list[tuple[str, str]]:
    """File and function, outermost first, on into the error that this one was raised from."""
    frames = [(frame.filename, frame.name) for frame in traceback.extract_tb(error.__traceback__)]
    return frames + (frames_of(error.__cause__) if error.__cause__ else [])


def main(notes: Path, steps: list[str]) -> int:
    for step in steps:
        notes.write_text(json.dumps({"step": step}))
        try:
            take(step)
        except BaseException as error:
            traceback.print_exc()
            said = f"{type(error).__name__}: {error}"
            notes.write_text(json.dumps({"step": step, "error": said, "frames": frames_of(error)}))
            return 1
    notes.write_text(json.dumps({"loaded": list(sys.modules)}))
    return 0


if __name__ == "__main__":
    status = main(Path(sys.argv[1]), sys.argv[2:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # a framework takes a second to shut down
