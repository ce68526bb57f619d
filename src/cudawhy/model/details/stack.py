"""The details of problems between the members of a stack."""

from typing import Literal, NamedTuple


class Skew(NamedTuple):
    """One distribution asks for what another does not have. All three are canonical names."""

    member: str  # the one that a program imports, and that fails
    asker: str  # whose code or metadata asks; often the member itself
    provider: str  # empty where it is not known; it need not be installed
    # module: "a.b". name: "a.b.c", an attribute of a module or of one of its objects.
    # range: a requirement, such as "protobuf>=5". other: what the exception says.
    kind: Literal["module", "name", "range", "other"]
    wanted: str
