"""What an extension's strings say about the NumPy that it was compiled against."""

from typing import Any, Dict, Iterable

# NumPy 2's import_array() states the oldest release that the module runs on.
_STATES_LEAST = b"compiled against NumPy C-API version 0x%x (NumPy "


def numpy_interface(chunks: Iterable[bytes]) -> Dict[str, Any]:
    """`abi` is 1 or 2, `through` is c, cython or pybind11, and `least` a release. Empty: none."""
    found: Dict[str, Any] = {}
    for chunk in chunks:
        if b"numpy." not in chunk and not found:
            continue
        _, states, rest = chunk.partition(_STATES_LEAST)
        least = rest[:8].partition(b")")[0]
        if states and least.replace(b".", b"").isdigit():
            return {"abi": 2, "least": least.decode()}
        if b"numpy._core" in chunk:
            return {"abi": 2}
        if b"numpy.core._multiarray_umath\0" in chunk:
            found = {"abi": 1, "through": "c"}
        elif not found and b"numpy.core.multiarray\0" in chunk and b"_ARRAY_API" in chunk:
            found = {"abi": 1, "through": "pybind11" if b"pybind11 numpy" in chunk else "c"}
        elif not found and b"numpy.core.multiarray failed" in chunk and b"flatiter\0" in chunk:
            found = {"abi": 1, "through": "cython"}  # it compares the size of numpy.dtype
    return found
