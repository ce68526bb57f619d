"""Asks whether an ELF library defines a symbol, the way the loader does: through `.gnu.hash`."""

import struct
from itertools import accumulate, repeat
from operator import mul
from typing import Dict, List, Sequence

from ..files import BadBinary
from .elf import Elf

_LONGEST_QUICK_NAME = 512
_MASK = 0xFFFFFFFF
_POWERS = [1, *accumulate(repeat(33, _LONGEST_QUICK_NAME), lambda power, _: power * 33 & _MASK)]
_MAX_BLOOM_BYTES = 16 << 20
_MAX_CHAIN = 1 << 12
_CHAIN_STEP = 16
# For so many names, one read of the whole table is faster than several reads for each.
_MANY_NAMES, _CHAINS_A_BUCKET, _MOST_READ_AHEAD = 256, 4, 2 << 20


def gnu_hash(name: bytes) -> int:
    """h = 33 h + byte, from 5381; as a sum of products, which Python does three times as fast."""
    value = 5381
    for start in range(0, len(name), _LONGEST_QUICK_NAME):
        piece = name[start : start + _LONGEST_QUICK_NAME]
        value = value * _POWERS[len(piece)] + sum(map(mul, piece[::-1], _POWERS)) & _MASK
    return value


def undefined_in(elf: Elf, names: Sequence[bytes], hashes: Dict[bytes, int]) -> List[bytes]:
    """The names that the library does not define. `hashes` saves work between calls."""
    symbols, table = elf.symbol_tables()
    if symbols is None:
        return list(names)
    if table is None:
        exported = set(elf.exported_names())
        return [name for name in names if name not in exported]
    lookup = _HashTable(elf, symbols, table, len(names) > _MANY_NAMES)
    for name in names:
        if name not in hashes:
            hashes[name] = gnu_hash(name)
    return [name for name in names if not lookup.has(name, hashes[name])]


class _HashTable:
    def __init__(self, elf: Elf, symbols: int, table: int, reads_ahead: bool) -> None:
        self._blob, self._symbols, self._strings = elf.blob, symbols, elf.string_table()[0]
        self._buckets, self._first, words, self._shift = struct.unpack(
            "<4I", elf.blob.read(table, 16)
        )
        if not self._buckets or not 0 < words * 8 <= _MAX_BLOOM_BYTES or self._shift > 31:
            raise BadBinary("its symbol hash table is damaged")
        self._bloom = memoryview(elf.blob.read(table + 16, words * 8)).cast("Q")
        self._buckets_at = table + 16 + words * 8
        self._chains_at = self._buckets_at + 4 * self._buckets
        size = min(4 * self._buckets * (1 + _CHAINS_A_BUCKET), _MOST_READ_AHEAD)
        self._ahead = elf.blob.read_some(self._buckets_at, size) if reads_ahead else b""

    def _read(self, offset: int, length: int) -> bytes:
        start = offset - self._buckets_at
        data = self._ahead[start : start + length]
        return data if len(data) == length else self._blob.read_some(offset, length)

    def has(self, name: bytes, code: int) -> bool:
        word = self._bloom[(code >> 6) % len(self._bloom)]
        if not word >> (code & 63) & word >> (code >> self._shift & 63) & 1:
            return False
        at = self._buckets_at + 4 * (code % self._buckets)
        index = int.from_bytes(self._read(at, 4), "little")
        if index < max(self._first, 1):
            return False
        for start in range(index, index + _MAX_CHAIN, _CHAIN_STEP):
            chain = self._read(self._chains_at + 4 * (start - self._first), 4 * _CHAIN_STEP)
            for step, other in enumerate(memoryview(chain[: len(chain) & ~3]).cast("I")):
                if other | 1 == code | 1 and self._is(start + step, name):
                    return True
                if other & 1:
                    return False
        raise BadBinary("its symbol hash table is damaged")

    def _is(self, index: int, name: bytes) -> bool:
        at, section = struct.unpack("<I2xH", self._blob.read(self._symbols + 24 * index, 8))
        stored = self._blob.read_some(self._strings + at, len(name) + 1)
        return bool(section) and stored == name + b"\0"
