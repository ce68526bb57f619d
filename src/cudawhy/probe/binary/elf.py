"""Reads what the loader reads of a 64-bit little-endian ELF file, and its sections."""

import struct
from typing import Dict, Iterator, List, Optional, Tuple

from ..files import BadBinary, Blob

MAGIC = b"\x7fELF"
_MACHINES = {62: "x86_64", 183: "aarch64", 21: "ppc64le"}
_HEADER = struct.Struct("<4sBB10xHH4x8xQQ4x2xHHHHH")
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")  # type, offset, address, size in the file
_SECTION = struct.Struct("<II16xQQ24x")  # name, type, offset, size
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_PT_LOAD, _PT_DYNAMIC, _SHT_NOBITS, _SHT_DYNSYM = 1, 2, 8, 11
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 10, 14, 15, 29
_FLAGS_1 = 0x6FFFFFFB
_GNU_HASH, _VERSYM, _VERDEF, _VERNEED = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE
_GLOBAL, _VERSION_IS_WEAK = 1, 2
_MAX_TABLE = 1 << 20  # bytes of a dynamic section or of section names
_MAX_CHAIN = 1 << 14
_MAX_SYMBOLS = 1 << 23
_MAX_NAME, _USUAL_NAME = 1 << 16, 256
_SYMBOLS_A_READ = 1 << 14


class ForeignBinary(BadBinary):
    """A sound file for another kind of machine, which the loader passes over."""


class Elf:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        if blob.read_some(0, 4) != MAGIC:
            raise BadBinary("it is empty" if not blob.size else "it is not an ELF file")
        header = _HEADER.unpack(blob.read(0, _HEADER.size))
        _, word_size, byte_order, _, machine, segments_at, sections_at = header[:7]
        segment_size, segment_count, section_size, section_count, names_section = header[7:]
        if (word_size, byte_order) in ((1, 1), (1, 2), (2, 2)):
            raise ForeignBinary("it is not a 64-bit little-endian ELF file")
        if (word_size, byte_order) != (2, 1) or (segment_count and segment_size != _SEGMENT.size):
            raise BadBinary("its ELF header is damaged")
        self.arch = _MACHINES.get(machine, str(machine))
        self._section_table = (sections_at, section_size, section_count, names_section)
        segments = list(_SEGMENT.iter_unpack(blob.read(segments_at, segment_count * _SEGMENT.size)))
        self._loads = [segment[1:] for segment in segments if segment[0] == _PT_LOAD]
        if any(size and offset + size > blob.size for offset, _, size in self._loads):
            needed = max(offset + size for offset, _, size in self._loads)
            raise BadBinary(f"it is cut off: {blob.size:,} bytes of at least {needed:,}")
        self._entries: List[Tuple[int, int]] = []
        for kind, offset, _, size in segments:
            if kind == _PT_DYNAMIC:
                self._entries = _dynamic_entries(blob.read(offset, min(size, _MAX_TABLE) & ~15))
                break
        self._tags = dict(self._entries)
        self._strings = self._table(_STRTAB)

    def _table(self, tag: int) -> Optional[int]:
        """The file offset of the table that a dynamic entry points to."""
        if tag not in self._tags:
            return None
        for offset, address, size in self._loads:
            if address <= self._tags[tag] < address + size:
                return int(offset + self._tags[tag] - address)
        raise BadBinary("its dynamic section points outside the file")

    def _bytes(self, at: int) -> bytes:
        if self._strings is None:
            raise BadBinary("it has no string table")
        for length in (256, _MAX_NAME):
            text, end, _ = self.blob.read_some(self._strings + at, length).partition(b"\0")
            if end:
                return text
        raise BadBinary("a name in it does not end")

    def _string(self, at: int) -> str:
        return self._bytes(at).decode("utf-8", "replace")

    def _tag_string(self, tag: int) -> Optional[str]:
        return self._string(self._tags[tag]) if tag in self._tags else None

    @property
    def soname(self) -> Optional[str]:
        return self._tag_string(_SONAME)

    @property
    def rpath(self) -> Optional[str]:
        return self._tag_string(_RPATH)

    @property
    def runpath(self) -> Optional[str]:
        return self._tag_string(_RUNPATH)

    @property
    def needed(self) -> List[str]:
        return [self._string(value) for tag, value in self._entries if tag == _NEEDED]

    @property
    def skips_default_folders(self) -> bool:
        """Linked with `-z nodefaultlib`."""
        return bool(self._tags.get(_FLAGS_1, 0) & 0x800)

    def _section_headers(self) -> List[Tuple[int, int, int, int]]:
        start, size, count, _ = self._section_table
        if not start or size != _SECTION.size:
            return []
        return list(_SECTION.iter_unpack(self.blob.read(start, count * size)))

    def sections(self) -> Dict[str, Tuple[int, int]]:
        """Offset and size by name."""
        headers, names_section = self._section_headers(), self._section_table[3]
        if names_section >= len(headers):
            return {}
        _, _, names_at, names_size = headers[names_section]
        names = self.blob.read(names_at, min(names_size, _MAX_TABLE))
        return {
            names[name : name + 64].partition(b"\0")[0].decode("latin-1"): (offset, size)
            for name, kind, offset, size in headers
            if kind != _SHT_NOBITS
        }

    def _chain(self, start: Optional[int], layout: str) -> Iterator[Tuple[int, Tuple[int, ...]]]:
        """Walks records whose last field is the distance to the next."""
        for _ in range(_MAX_CHAIN):
            if start is None:
                return
            record = struct.unpack(layout, self.blob.read(start, struct.calcsize(layout)))
            yield start, record
            start = start + record[-1] if record[-1] else None
        raise BadBinary("its list of symbol versions does not end")

    def defined_versions(self) -> List[str]:
        return [
            self._string(struct.unpack("<I", self.blob.read(at + first_name, 4))[0])
            for at, (first_name, _) in self._chain(self._table(_VERDEF), "<12xII")
        ]

    def needed_versions(self) -> Dict[int, Tuple[str, str]]:
        """Library and version, by the number that symbols refer to them with."""
        versions: Dict[int, Tuple[str, str]] = {}
        records = 0
        for at, (library, first, _) in self._chain(self._table(_VERNEED), "<4xIII"):
            for _, (flags, number, name, _) in self._chain(at + first, "<4xHHII"):
                records += 1
                if records > _MAX_CHAIN:
                    raise BadBinary("its list of symbol versions does not end")
                if not flags & _VERSION_IS_WEAK:
                    versions[number & 0x7FFF] = (self._string(library), self._string(name))
        return versions

    def _symbol_count(self) -> int:
        for _, kind, _, size in self._section_headers():
            if kind == _SHT_DYNSYM:
                return min(size // _SYMBOL.size, _MAX_SYMBOLS)
        start = self._table(_HASH) or self._table(_GNU_HASH)
        return 0 if start is None else min(self._words(start + 4, 1)[0], _MAX_SYMBOLS)

    def _words(self, offset: int, count: int) -> Tuple[int, ...]:
        return struct.unpack(f"<{count}I", self.blob.read(offset, 4 * count))

    def imported_symbols(self) -> List[Tuple[bytes, int]]:
        """Each strong undefined symbol, and its number in `needed_versions`."""
        table, versions, hashes = self._table(_SYMTAB), self._table(_VERSYM), self._table(_GNU_HASH)
        if table is None:
            return []
        count = self._symbol_count()
        if hashes is not None:
            # The linker puts the symbols that it does not hash, the undefined ones, first.
            first_hashed = self._words(hashes + 4, 1)[0]
            count = min(count, first_hashed) if first_hashed > 1 else count
        imported = []
        # The linker puts their names first too, more or less.
        head = self.blob.read_some(self._strings or 0, min(count * _USUAL_NAME, _MAX_TABLE))
        for first in range(0, count, _SYMBOLS_A_READ):
            size = min(_SYMBOLS_A_READ, count - first)
            symbols = self.blob.read(table + first * _SYMBOL.size, size * _SYMBOL.size)
            numbers = (
                self.blob.read(versions + 2 * first, 2 * size) if versions else bytes(2 * size)
            )
            for (name, info, section), (number,) in zip(
                _SYMBOL.iter_unpack(symbols), struct.iter_unpack("<H", numbers)
            ):
                if name and not section and info >> 4 == _GLOBAL:
                    end = head.find(b"\0", name) if self._strings else -1
                    text = head[name:end] if end >= 0 else self._bytes(name)
                    imported.append((text, number & 0x7FFF))
        return imported

    def exported_names(self) -> Iterator[bytes]:
        """Every defined symbol. Slow on a large library: prefer `Exports`."""
        table = self._table(_SYMTAB)
        if table is None:
            return
        symbols = self.blob.read(table, self._symbol_count() * _SYMBOL.size)
        for name, _, section in _SYMBOL.iter_unpack(symbols):
            if section:
                yield self._bytes(name)

    def string_table(self) -> Tuple[int, int]:
        """Offset and size of the dynamic strings."""
        return self._strings or 0, self._tags.get(_STRSZ, 0)

    def symbol_tables(self) -> Tuple[Optional[int], Optional[int]]:
        """The offsets of the dynamic symbols and of their GNU hash table."""
        return self._table(_SYMTAB), self._table(_GNU_HASH)


def _dynamic_entries(data: bytes) -> List[Tuple[int, int]]:
    entries = []
    for tag, value in struct.iter_unpack("<qQ", data):
        if not tag:
            break
        entries.append((tag, value))
    return entries
