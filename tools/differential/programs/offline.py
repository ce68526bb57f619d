"""Refuses the network. Every environment imports this at its start: some packages phone home."""

import sys
from typing import Any

_LOOKUPS = frozenset(("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"))
_SENDS = frozenset(("socket.connect", "socket.sendto"))


def _refuse(event: str, arguments: Any) -> None:
    # The address of a Unix socket is a path, not a tuple.
    if event in _LOOKUPS or (event in _SENDS and isinstance(arguments[1], tuple)):
        raise ConnectionRefusedError("this environment is offline")


sys.addaudithook(_refuse)
