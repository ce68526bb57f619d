"""Can each extension work with the installed NumPy?"""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import can_agree, satisfies
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.details.packages import NumpyClash
from cudawhy.model.evidence import Evidence
from cudawhy.model.package import Package
from cudawhy.model.problem import Open, Outcome, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.rules.subjects import in_file, is_in_effect, needs_of, passes

_CAUSE = "numpy-abi"


def numpy_suits(snapshot: Snapshot) -> Iterator[Outcome]:
    numpy = snapshot.package("numpy")
    # Numba must import, even where nobody asks it for a GPU.
    for package in (p for p in snapshot.packages if is_in_effect(p) and not is_vendor(p.name)):
        if not numpy or not numpy.version:
            if package.numpy_abi == 1 and not snapshot.packages_complete:
                command = snapshot.python("-c", "import numpy; print(numpy.__version__)")
                yield Open(_CAUSE, package.name, "NumPy's version", command)
            continue
        installed = numpy.origin.shows(f"NumPy {numpy.version} is installed")
        needs = (need for need in needs_of(package, "numpy"))
        unmet = next((need for need in needs if not satisfies(numpy.version, need.specifier)), None)
        user, least = package.numpy_user, package.least_numpy
        if package.numpy_abi == 1 and release(numpy.version) >= (2,):
            facts = [_built(package, "it imports NumPy 1's C interface"), installed]
            severity: Severity = "warning" if user and not user.vital else "error"
            detail = NumpyClash(package, numpy)
            yield problem("built-for-numpy-1", package.name, detail, facts, severity=severity)
        elif least and release(numpy.version)[:2] < release(least):
            facts = [_built(package, f"it needs the C interface of NumPy {least}"), installed]
            detail = NumpyClash(package, numpy, str(unmet or f"numpy>={least}"))
            yield problem("built-for-newer-numpy", package.name, detail, facts)
        elif unmet:
            is_fatal = _refuses(package, numpy.version, unmet.specifier)
            yield problem(
                "numpy-out-of-range",
                package.name,
                NumpyClash(package, numpy, str(unmet)),
                [package.origin.shows(f"it requires {unmet}"), installed],
                severity="error" if is_fatal else "warning",
                certainty="likely",
            )
        elif package.numpy_abi:
            yield passes(_CAUSE, package, f"{package.label} suits NumPy {numpy.version}")


def _built(package: Package, fact: str) -> Evidence:
    return in_file(package, package.numpy_user.path if package.numpy_user else "", fact)


def _refuses(package: Package, numpy: str, specifier: str) -> bool:
    """Most packages run outside the range that they declare; these were seen not to import."""
    if package.name == "numba":  # it compares the versions itself
        return True
    uses_new_interface = package.name == "jaxlib" or package.name.startswith("cupy")
    return uses_new_interface and release(numpy) < (2,) and not can_agree((specifier, "<2"))
