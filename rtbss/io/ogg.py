"""The links of a chained Ogg file (RFC 3533). FFmpeg stops at a link whose codec, rate or channels differ."""

import io
from itertools import pairwise
from typing import Any, BinaryIO

_FIRST_PAGE = b"OggS\x00\x02" + bytes(8)  # version 0, the flag that begins a stream, and position 0
_LONGEST_PAGE, _HEADER = 65307, 27
_BLOCK = 1 << 20


class _Link(io.RawIOBase):
    """Part of a file, as a file."""

    def __init__(self, file: BinaryIO, start: int, stop: int) -> None:
        self._file, self._start, self._size, self._at = file, start, stop - start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        self._file.seek(self._start + self._at)
        data = self._file.read(max(min(size, self._size - self._at), 0))
        self._at += len(data)
        return data


def is_ogg(file: BinaryIO) -> bool:
    if not file.seekable():
        return False
    file.seek(0)
    head = file.read(4)
    file.seek(0)
    return head == b"OggS"


def links(file: BinaryIO) -> list[Any]:
    """Each as a file of its own."""
    end, starts, expected = file.seek(0, 2), [0], 0
    for block in range(0, end, _BLOCK):
        file.seek(block)
        data, at = file.read(_BLOCK + _HEADER + 255), -1
        while 0 <= (at := data.find(_FIRST_PAGE, at + 1)) < _BLOCK:
            if block + at != expected:  # the streams of one link have their first pages together
                starts.append(block + at)
            expected = block + at + _page_size(data[at : at + _HEADER + 255])
    return [_Link(file, start, stop) for start, stop in pairwise([*starts, end])]


def breaks_off(file: BinaryIO) -> bool:
    """Whether the last page is partial. Ogg states no length, so that is the only sign of a cut."""
    file.seek(max(file.seek(0, 2) - _LONGEST_PAGE, 0))
    tail = file.read(_LONGEST_PAGE)
    page = tail[max(tail.rfind(b"OggS\x00"), 0) :]
    return len(page) < _page_size(page)


def _page_size(page: bytes) -> int:
    count = sum(page[_HEADER - 1 : _HEADER])
    return _HEADER + count + sum(page[_HEADER : _HEADER + count])
