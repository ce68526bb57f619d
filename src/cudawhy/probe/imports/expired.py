"""Code that the installed NumPy or protobuf refuses, though every import in it is found."""

import re
from typing import Any, Mapping, NamedTuple, Optional

from ..python.distributions import numbers
from .statements import first_use, line_of

_CHECKED_GENCODE = re.compile(
    rb"\n_runtime_version\.ValidateProtobufRuntimeVersion\(\s*[\w.]+,\s*(\d+),\s*(\d+),\s*(\d+),"
)
_OLD_GENCODE = b"\n    _descriptor.FieldDescriptor("
_PURE_PROTOBUF = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"


class Lack(NamedTuple):
    kind: str  # as in the model's Skew
    wanted: str
    module: str  # the one that lacks it
    line: int


class Expired:
    def __init__(
        self, versions: Mapping[str, str], table: Mapping[str, Any], variables: Mapping[str, str]
    ) -> None:
        numpy = numbers(versions.get("numpy", ""))
        gone = [
            name
            for row in table["numpy_attributes"]["rows"]
            if numbers(row["gone"]) <= numpy < numbers(row.get("back", "999"))
            for name in row["names"].split()
        ]
        self._gone = re.compile(rf"np\.({'|'.join(gone)})\b".encode()) if gone else None
        self._evaluates_annotations = numbers(versions["python"]) < (3, 14)
        self._protobuf = numbers(versions.get("protobuf", ""))
        self.takes_old_gencode = variables.get(_PURE_PROTOBUF) == "python"

    def in_file(self, path: str, text: bytes, uses_numpy: bool) -> Optional[Lack]:
        if path.endswith("_pb2.py") and self._protobuf:
            return self._in_generated_code(text)
        if not self._gone or not uses_numpy:
            return None
        use = first_use(text, "np", self._gone, self._evaluates_annotations)
        return Lack("name", f"numpy.{use.attribute}", "numpy", use.line) if use else None

    def _in_generated_code(self, text: bytes) -> Optional[Lack]:
        checked = _CHECKED_GENCODE.search(text)
        least = b".".join(checked.groups()).decode() if checked else ""
        if checked and self._protobuf < numbers(least):
            line = line_of(text, checked.start())
            return Lack("range", f"protobuf>={least}", "google.protobuf", line)
        old = text.find(_OLD_GENCODE)
        # Code from protoc 3.19 on finds its descriptors in the pool, and makes them only in Python.
        is_refused = old >= 0 and b"AddSerializedFile" not in text and not self.takes_old_gencode
        if is_refused and self._protobuf >= (4,):
            return Lack("range", "protobuf<4", "google.protobuf", line_of(text, old))
        return None
