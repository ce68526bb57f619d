"""A package lacks a tool of CUDA's, or a library or a program of the system."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import declared_needs
from cudawhy.knowledge.messages import system_package_for
from cudawhy.model.action import (
    Fix,
    Install,
    InstallInSystem,
    InstallWithConda,
    Remove,
    Run,
    SetVariable,
)
from cudawhy.model.details.packages import MissingLibraries
from cudawhy.model.package import Package
from cudawhy.model.problem import Problem
from cudawhy.model.words import listed
from cudawhy.plan.validated import is_nameable, is_plain_requirement
from cudawhy.remedy.situation import Remedies, Situation

_WITH_WINDOWS = ("opencv-python", "opencv-contrib-python")  # each has a twin without them
_IN_TOOLKIT = "/nvvm/libdevice/libdevice.10.bc"


def _cuda_tool(problem: Problem, situation: Situation) -> Iterator[Fix]:
    detail = problem.detail
    if not isinstance(detail, MissingLibraries):
        return
    package, names = detail.package, listed(tool.name for tool in detail.libraries)
    needs = declared_needs(package.requires, with_extras=True)
    wheels = [str(n._replace(marker="")) for n in needs if n.name.startswith("nvidia-cuda-nvcc")]
    if planned := situation.planned(problem):
        yield from planned
    elif package.name == "numba":
        say = "Install numba-cuda, which brings its own NVVM and libdevice."
        yield Fix(say, (Install(("numba-cuda[cu12]",)),))
    elif wheels and is_plain_requirement(wheels[0]):
        say = f"Install the NVIDIA package with {names} that {package.name} asks for."
        yield Fix(say, (Install((wheels[0],)),))
    copies = [copy.path for tool in detail.libraries for copy in tool.elsewhere]
    if copies and copies[0].endswith(_IN_TOOLKIT) and situation.snapshot.is_first_hand:
        home = SetVariable("CUDA_HOME", copies[0].removesuffix(_IN_TOOLKIT))
        yield Fix("Point CUDA_HOME at the toolkit that has it.", (home,))


def _system_software(problem: Problem, situation: Situation) -> Iterator[Fix]:
    detail = problem.detail
    if not isinstance(detail, MissingLibraries):
        return
    names = [library.name for library in detail.libraries]
    if names[0] in ("ffmpeg", "libavcodec"):
        yield from _ffmpeg(situation)
        return
    known = list(dict.fromkeys(map(system_package_for, names)))
    packages = [package for package in known if package]
    apt, dnf = (" ".join(one[field] for one in packages).strip() for field in (0, 1))
    say = f"Install the system's package{'s' * (len(known) > 1)} with {listed(names, most=4)}."
    yield Fix(say, (InstallInSystem(apt, dnf),) if packages else ())
    yield from _headless(detail.package)


def _ffmpeg(situation: Situation) -> Iterator[Fix]:
    place = situation.place
    if place.is_any(("conda",)):
        yield Fix("Install FFmpeg in the conda environment.", (InstallWithConda(("ffmpeg<8",)),))
    elif place.is_windows:
        winget = Run(("winget", "install", "Gyan.FFmpeg"), system="")
        yield Fix("Install FFmpeg, then open a new terminal.", (winget,))
    elif place.system == "macos":
        yield Fix("Install FFmpeg.", (Run(("brew", "install", "ffmpeg"), system=""),))
    else:
        yield Fix("Install the system's FFmpeg.", (InstallInSystem("ffmpeg", "ffmpeg-free"),))


def _headless(package: Package) -> Iterator[Fix]:
    if package.name in _WITH_WINDOWS and package.version and is_nameable(package):
        twin = f"{package.name}-headless"
        yield Fix(
            f"Replace {package.name} with {twin}, if you open no windows with it.",
            (Remove((package.name,)), Install((f"{twin}=={package.version}",))),
        )


FIXES: Remedies = {"cuda-tool-missing": _cuda_tool, "system-software-missing": _system_software}
