"""What happened when the members of a stack were really run."""

from typing import NamedTuple, Optional

from cudawhy.model.details.stack import Skew
from cudawhy.model.problem import Severity


class Raised(NamedTuple):
    """The exception at the root of a chain."""

    kinds: tuple[str, ...] = ()  # its class and that one's bases
    message: str = ""
    modules: tuple[str, ...] = ()  # of its frames, the innermost last; none if a step raised it
    path: str = ""  # of the innermost frame
    importing: tuple[str, ...] = ()  # those of the modules that were being imported
    is_deliberate: bool = False  # it comes from a `raise` or an `assert`
    owner: str = ""  # the module of what lacks an attribute or a parameter
    named: tuple[str, ...] = ()  # the modules that the failing statement names

    @property
    def headed(self) -> str:
        """The message, after its class unless that is a step's own."""
        kind = "" if "WrongResultError" in self.kinds else self.kinds[0]
        return ": ".join(filter(None, (kind, self.message)))


class Step(NamedTuple):
    name: str  # import, devices, kernel, convolution, or what a member's first step does
    subject: str  # a module
    gpu: Optional[int]
    error: Optional[str] = None
    timed_out: bool = False
    raised: Optional[Raised] = None  # None for a crash
    wanted_network: bool = False
    is_aborted: bool = False  # the trial itself could not go on, and `error` says why


class Member(NamedTuple):
    module: str
    distribution: str
    first: str = ""  # the framework that a program imports before it
    steps: tuple[str, ...] = ()
    gpu_steps: tuple[str, ...] = ()  # those of the steps that open what only a GPU's work needs
    side_steps: tuple[str, ...] = ()  # those that many programs do without
    is_framework: bool = False
    has_kernels: bool = False
    companions: tuple[str, ...] = ()  # whose operators run with its kernels
    is_incidental: bool = False  # only another package's dependency, or a side module


class Trial(NamedTuple):
    member: Member
    steps: tuple[Step, ...]
    mapped: tuple[str, ...] = ()  # every shared library in a framework's process
    output: str = ""  # kept only with a failure
    extras: tuple[str, ...] = ()  # with a failed import: the requirements of its extras
    works_after: str = ""  # the framework whose import first makes the failure go away


class Failed(NamedTuple):
    skew: Skew
    module: str
    error: str  # the traceback, or how the process ended
    step: Step
    trial: Trial
    severity: Severity = "error"
    involved: tuple[str, ...] = ()  # the distributions that the traceback passes through
