"""Does a distribution depend on some of its binaries, or are they optional plugins?"""

import ast
import posixpath
from typing import Any, Dict, Iterator, List, Sequence, Set, Tuple

from ..files import join
from .distributions import Distribution
from .stack import Stack
from .survey import binaries_of, is_extension

_MOST_FILES, _LARGEST_FILE = 16, 1 << 18


def is_vital(stack: Stack, distribution: Distribution, failing: Sequence[str]) -> bool:
    """Whether its import loads one of these files, or most of its extensions are among them."""
    binaries = [path for path in binaries_of(stack, distribution) if "/tests/" not in path]
    module_of = {path: _module_of(distribution, path) for path in binaries if is_extension(path)}
    extensions = set(module_of.values())
    # A wheel may hold one module several times, for several Pythons.
    modules = extensions - {module_of[path] for path in set(module_of) - set(failing)}
    certain, optional = _imported(stack, distribution, modules)
    if modules & certain:
        return True
    if extensions:
        # A lone one deep inside a package of Python code serves some corner of it.
        is_central = len(modules) > 1 or all(module.count(".") < 2 for module in modules)
        are_most = 2 * len(modules) > len(extensions)
        return are_most and is_central and not modules <= optional
    # A wrapper opens the library that bears its name, as lightgbm does lib_lightgbm.so.
    named = [
        path
        for path in binaries
        if any(module in posixpath.basename(path) for module in distribution.modules)
    ]
    return bool(named) and set(named) <= set(failing)


def _module_of(distribution: Distribution, path: str) -> str:
    folder, name = posixpath.split(path[len(distribution.location) + 1 :])
    return ".".join(filter(None, (*folder.split("/"), name.partition(".")[0])))


def _imported(
    stack: Stack, distribution: Distribution, wanted: Set[str]
) -> Tuple[Set[str], Set[str]]:
    """The modules that its import cannot do without, and those whose failure it forgives."""
    tops = sorted({module.partition(".")[0] for module in wanted})
    certain: Set[str] = {top for top in tops if top not in wanted or not distribution.modules}
    certain |= {f"{top}.api" for top in certain}  # thinc and statsmodels are imported by that
    optional: Set[str] = set()
    waiting, files_left = sorted(certain), _MOST_FILES
    while waiting and files_left and not wanted & certain:
        # The packages on the way to a wanted module come first.
        waiting.sort(key=lambda name: not any(w.startswith(name + ".") for w in wanted))
        imports = _imports_of(stack, distribution.location, waiting.pop(0))
        files_left -= bool(imports)
        for name, is_certain in imports.items():
            if not is_certain:
                optional.add(name)
            elif name not in certain and name.partition(".")[0] in tops:
                certain.add(name)
                waiting.append(name)
    return certain, optional


def _imports_of(stack: Stack, location: str, module: str) -> Dict[str, bool]:
    stem = join(location, *module.split("."))
    path = next(filter(stack.files.is_file, (join(stem, "__init__.py"), f"{stem}.py")), "")
    package = module if path.endswith("/__init__.py") else module.rpartition(".")[0]

    def read() -> Dict[str, bool]:
        text = stack.files.text(path) or ""
        try:
            body = ast.parse(text).body if len(text) < _LARGEST_FILE else []
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return {}
        return dict(sorted(_imports(body, package, True), key=lambda pair: pair[1]))

    return stack.binaries.cache.get(f"reach {path}", [path], read) if path else {}


def _imports(body: List[Any], package: str, is_certain: bool) -> Iterator[Tuple[str, bool]]:
    """Those at the top level, and whether a failure gets out. What is under an `if` is left out."""
    for node in body:
        names: List[str] = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            base = parents[: len(parents) + 1 - node.level] if node.level else []
            names = [".".join(filter(None, (*base, node.module, a.name))) for a in node.names]
        elif isinstance(node, ast.Try):
            raises = all(isinstance(handler.body[-1], ast.Raise) for handler in node.handlers)
            yield from _imports(node.body, package, is_certain and raises)
            yield from _imports(node.orelse, package, is_certain and raises)
        for parts in (name.split(".") for name in names):
            yield from ((".".join(parts[: n + 1]), is_certain) for n in range(len(parts)))
