"""What a source file surely does when it is imported.

Parsing every file would take longer than importing it, so statements are found by their place: one
that starts a line is outside every `if`, `try` and function.
"""

import re
from typing import Any, Container, Iterator, List, NamedTuple, Optional, Pattern

_STATEMENT = re.compile(
    rb"\n(?:from +(\.*)([\w.]*) +import(?: *\(((?:[^()#]|#[^\n]*\n)*)\)| +((?:[^\n#;\\]|\\\r?\n)*))"
    rb"""|(?:import +|__import__\(['"])([\w., ]+))"""
)
_STAR = re.compile(rb"from +(\.*)([\w.]*) +import +\*")
_AT_THE_MARGIN = re.compile(rb"\n\w")
_COMMENT = re.compile(rb"#.*|\\")


class Import(NamedTuple):
    module: str
    names: List[str]  # after `from module import`
    offset: int


def imports_in(text: bytes, package: str, ignored: Container[str]) -> Iterator[Import]:
    """A relative import starts from `package`. `ignored` has top-level names."""
    position, doubles, singles = 0, 0, 0
    for found in _STATEMENT.finditer(text):
        dots, module, bracketed, plain, modules = found.groups()
        if modules:
            targets = [name for name in _first_words(modules) if _top(name) not in ignored]
        else:
            target = _absolute(dots, module, package)
            targets = [] if _top(target) in ignored else [target]
        if targets:
            start = found.start()
            doubles += text.count(b'"""', position, start)
            singles += text.count(b"'''", position, start)
            position = start
            if not (doubles | singles) & 1:  # else it is an example in a docstring
                names = _first_words(bracketed or plain or b"")
                yield from (Import(target, names, start) for target in targets)


def _top(module: str) -> str:
    return module.partition(".")[0]


def star_sources(text: bytes, package: str) -> List[str]:
    """The modules that it may import everything from, under whatever condition."""
    stars = _STAR.findall(text) if b"*" in text else []
    return [_absolute(dots, module, package) for dots, module in stars]


def _absolute(dots: bytes, module: bytes, package: str) -> str:
    if not dots:
        return module.decode()
    base = package.rsplit(".", len(dots) - 1)[0]
    return f"{base}.{module.decode()}" if module else base


def _first_words(listed: bytes) -> List[str]:
    bare = _COMMENT.sub(b"", listed) if b"#" in listed or b"\\" in listed else listed
    parts = bare.decode("utf-8", "replace").split(",")
    return [words[0] for words in map(str.split, parts) if words]


def line_of(text: bytes, offset: int) -> int:
    return text.count(b"\n", 0, offset + 1)


def has_word(text: bytes, word: str) -> bool:
    """As `\\bword\\b`, without the cost of compiling a pattern for each."""
    wanted = word.encode()
    start = text.find(wanted)
    while wanted and start >= 0:
        around = text[start - 1 : start] + text[start + len(wanted) : start + len(wanted) + 1]
        if b"_" not in around and not around[:1].isalnum() and not around[1:].isalnum():
            return True
        start = text.find(wanted, start + 1)
    return False


class Use(NamedTuple):
    attribute: str
    line: int


def first_use(
    text: bytes, alias: str, pattern: Pattern[bytes], with_annotations: bool
) -> Optional[Use]:
    """The first `alias.attribute` that the import evaluates, of those that the pattern finds."""
    hits = (hit for hit in pattern.finditer(text) if not _seems_deferred(text, hit.start()))
    attributes = {hit.group(1).decode() for hit in hits}
    body = _parsed(text) if attributes else None
    has_annotations = with_annotations and b"import annotations" not in text
    if not body:
        return None
    uses = [
        Use(node.attr, node.lineno)
        for node in _evaluated(body, has_annotations)
        if getattr(node, "attr", "") in attributes and getattr(node.value, "id", "") == alias
    ]
    return min(uses, key=lambda use: use.line, default=None)


def is_statement(text: bytes, line: int) -> bool:
    """Whether one starts there, and no string that odd quotes have hidden."""
    body = _parsed(text)
    return body is None or any(node.lineno == line for node in body)


def _parsed(text: bytes) -> Optional[List[Any]]:
    """None for syntax that is newer than this Python."""
    import ast
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about others' escape sequences
            return ast.parse(text[1:]).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _seems_deferred(text: bytes, offset: int) -> bool:
    """Whether it lies in a function's body, which saves parsing nearly every file."""
    function = text.rfind(b"def ", 0, offset)
    body = text.find(b":\n", function, offset) if function >= 0 else -1
    return body >= 0 and not _AT_THE_MARGIN.search(text, body, offset + 1)


def _evaluated(body: List[Any], with_annotations: bool) -> Iterator[Any]:
    import ast

    perhaps = (ast.If, ast.Try, ast.While, ast.For, ast.With, ast.IfExp, ast.BoolOp, ast.Lambda)
    waiting = list(body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, (*perhaps, ast.GeneratorExp, ast.comprehension)):
            continue
        yield node
        for field, value in ast.iter_fields(node):
            is_later = field == "body" and not isinstance(node, ast.ClassDef)
            if not is_later and (with_annotations or field not in ("annotation", "returns")):
                children = value if isinstance(value, list) else [value]
                waiting += (child for child in children if isinstance(child, ast.AST))
