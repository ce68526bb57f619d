"""A throw-away environment. uv links its files from the cache, which takes about a second."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.differential import bytecode, packages
from tools.differential.processes import Done, Failed, run
from tools.differential.stacks import PYTHON

PROGRAMS = Path(__file__).resolve().parent / "programs"
WHEELS_ONLY = "--only-binary=:all:"

# No GPU, no window and no telemetry; one thread, since cases run side by side.
QUIET = {
    "CUDA_VISIBLE_DEVICES": "",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "MPLBACKEND": "Agg",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",
}


@dataclass(frozen=True)
class Environment:
    scratch: Path
    store: Path  # of bytecode
    transcript: Path

    @property
    def python(self) -> Path:
        return self.scratch / "venv/bin/python"

    @property
    def site(self) -> Path:
        return self.scratch / f"venv/lib/python{PYTHON}/site-packages"

    def packages(self) -> dict[str, packages.Package]:
        return packages.read(self.site)

    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages().items()}

    def pip(self, *words: str, given: str = "") -> Done:
        argv = ("uv", "pip", *words, "--python", self.python, "--color=never")
        return run(argv, self.scratch, {"UV_LINK_MODE": "hardlink"}, self.transcript, given)

    def install(self, pins: Sequence[str]) -> None:
        words = ("install", "--quiet", "--no-deps", WHEELS_ONLY, *pins)
        if self.pip(*words, "--offline").status != 0 and (done := self.pip(*words)).status != 0:
            raise Failed(f"uv could not install the stack: {done.last_words}")

    def warm(self) -> None:
        bytecode.lend(self.store, self.site)


@contextmanager
def environment(folder: Path, transcript: Path, keep: bool = False) -> Iterator[Environment]:
    """An empty one under `folder`, whose Python refuses the network."""
    for needed in (folder / "environments", folder / "bytecode", transcript.parent):
        needed.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < 2**30:  # a failed install would pass for a result
        raise Failed(f"less than 1 GB is free in {folder}")
    transcript.write_text("")
    scratch = Path(tempfile.mkdtemp(dir=folder / "environments"))
    made = Environment(scratch, folder / "bytecode", transcript)
    try:
        done = run(("uv", "venv", "--no-project", "--python", PYTHON, "venv"), scratch)
        if done.status != 0:
            raise Failed(f"uv could not make an environment: {done.last_words}")
        shutil.copy(PROGRAMS / "offline.py", made.site / "_offline.py")
        (made.site / "_offline.pth").write_text("import _offline\n")
        yield made
        bytecode.collect(made.store, made.site)
    finally:
        if not keep:
            shutil.rmtree(scratch, ignore_errors=True)
