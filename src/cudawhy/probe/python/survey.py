"""One look at all the binaries of a distribution, cached as a whole.

It only raises suspicions. A healthy distribution is never looked at again.
"""

import posixpath
from typing import Dict, List

from ..binary.binaries import Binaries, Json
from .distributions import Distribution
from .stack import Stack, required_name

_MOST_SAMPLES = 12
# Few distributions use NumPy's C interface without requiring NumPy, so those get a glance.
_SAMPLES_UNDECLARED, _LARGEST_UNDECLARED = 1, 48 << 20


def binaries_of(stack: Stack, distribution: Distribution) -> List[str]:
    """One wheel may serve every system."""
    others = () if stack.python.system == "windows" else (".dll", ".pyd")
    return [path for path in stack.native_paths[distribution.name] if not path.endswith(others)]


def is_extension(path: str) -> bool:
    """Whether `import` can load it, as opposed to a library that others link to or open."""
    module, _, suffix = posixpath.basename(path).partition(".")
    is_tagged = suffix.startswith(("cp", "abi3.", "pypy")) or suffix == "pyd"
    return module.isidentifier() and (is_tagged or (suffix == "so" and module[:3] != "lib"))


def is_tied_to_python(path: str) -> bool:
    """pyarrow keeps its NumPy code in libarrow_python."""
    return is_extension(path) or "_python." in posixpath.basename(path)


def survey(stack: Stack, distribution: Distribution) -> Json:
    """`is_odd`: a file is gone or unsound. `uses_gpu`: one holds GPU code or links to the stack.
    `outside`: each library that it needs and does not ship, with a file that needs it.
    `versions`: the symbol versions that its largest binary needs. `numpy`: see numpy_interface.
    """
    if distribution.name not in stack.surveys:
        paths = binaries_of(stack, distribution)
        has_numpy = "numpy" in stack.by_name
        stack.surveys[distribution.name] = paths and stack.binaries.cache.get(
            f"survey {distribution.name} {has_numpy}",
            paths,
            lambda: _read(stack, distribution, paths, has_numpy),
        )
    return stack.surveys[distribution.name] or {}


def _read(stack: Stack, distribution: Distribution, paths: List[str], has_numpy: bool) -> Json:
    binaries = Binaries(stack.files)  # the single answers stay out of the cache
    own = set(map(posixpath.basename, paths))
    found: Json = {"outside": {}}
    sizes = {}
    for path in paths:
        facts = binaries.describe(path)
        if not facts:
            found["is_odd"] = True
            continue
        sizes[path] = facts["size"]
        if facts["has_code"] or any(map(stack.is_stack_library, facts["needed"])):
            found["uses_gpu"] = True
        for name in () if facts.get("is_pe") else facts["needed"]:
            if name not in own:
                found["outside"].setdefault(name, path)
    if found["outside"]:
        needed = binaries.versions(max(sizes, key=sizes.__getitem__))["needed"]
        found["versions"] = {name: needed[name] for name in needed if name not in own}
    for path in _samples(distribution, sizes) if has_numpy else ():
        found["numpy"] = binaries.numpy_interface(path) or found.get("numpy")
        if found["numpy"] and found["numpy"].get("through", "c") == "c":
            break  # the other marks may be left over in a build for NumPy 2
    return found


def _samples(distribution: Distribution, sizes: Dict[str, int]) -> List[str]:
    """The binaries of one build share a NumPy, so the first that names one speaks for all."""
    paths = [path for path in sizes if is_tied_to_python(path) and "/tests/" not in path]
    if "numpy" in map(required_name, distribution.requirements):
        paths.sort(key=lambda path: (is_extension(path), path.count("/"), -sizes[path]))
        return paths[:_MOST_SAMPLES]
    paths = [path for path in paths if sizes[path] < _LARGEST_UNDECLARED]
    return sorted(paths, key=lambda path: (is_extension(path), -sizes[path]))[:_SAMPLES_UNDECLARED]
