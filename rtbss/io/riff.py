"""Where a WAV file's samples really end. Its 32-bit sizes wrap at 4 GiB, and go stale when a recorder is cut off."""

import re
from typing import BinaryIO, Literal, NamedTuple

_WRAP = 1 << 32
_PLACEHOLDER = 0x7FFF0000  # writers that cannot seek back state a size from here up
_MOST_CHUNKS = 1000
_CHUNK_ID = re.compile(rb"[A-Za-z_][\w ]{3}")


class Extent(NamedTuple):
    """Of the samples, in bytes."""

    start: int
    size: int
    stated: int
    frame: int  # one sample of every channel
    order: Literal["little", "big"]

    @property
    def missing(self) -> int:
        """What the header promises and the file lacks."""
        unstated = _PLACEHOLDER <= self.stated < _PLACEHOLDER + (1 << 17) or _WRAP - (1 << 17) <= self.stated < _WRAP
        return 0 if unstated else max(self.stated - self.size, 0)


def wav_extent(file: BinaryIO) -> Extent | None:
    """None if it is no RIFF, RIFX or RF64 file with samples."""
    end = file.seek(0, 2)
    file.seek(0)
    head = file.read(12)
    if head[:4] not in (b"RIFF", b"RIFX", b"RF64", b"BW64") or head[8:] != b"WAVE":
        return None
    order: Literal["little", "big"] = "big" if head[:4] == b"RIFX" else "little"
    at, frame, long_size = 12, 0, None
    for _ in range(_MOST_CHUNKS):
        file.seek(at)
        chunk = file.read(24)
        size = int.from_bytes(chunk[4:8], order)
        if chunk[:4] == b"ds64":
            long_size = int.from_bytes(chunk[16:24], order)
        elif chunk[:4] == b"fmt ":
            frame = int.from_bytes(chunk[20:22], order)
        elif chunk[:4] == b"data" and frame:
            start, stated = at + 8, size if long_size is None else long_size
            ends = (stop for stop in range(start + stated, end + 1, _WRAP) if _ends_at(file, stop, end, order))
            return Extent(start, next(ends, end) - start, stated, frame, order)
        at += 8 + size + size % 2
    return None


def _ends_at(file: BinaryIO, stop: int, end: int, order: Literal["little", "big"]) -> bool:
    """Whether what follows `stop` is the file's end, a tag or another chunk, rather than more samples."""
    file.seek(stop)
    after = file.read(12)
    if len(after) < 8:
        return True
    after = after[1:] if stop % 2 and not after[0] else after  # not every writer pads a chunk to an even size
    if re.match(rb"ID3[\x02-\x04]\x00|APETAGEX|LIST.{4}(INFO|adtl)", after, re.DOTALL):
        return True
    if after.startswith(b"TAG") and end - stop < 130:
        return True
    # In a file of gigabytes, any four bytes of samples pass for a size that fits.
    return bool(_CHUNK_ID.match(after)) and int.from_bytes(after[4:8], order) <= min(end - stop - 8, 1 << 26)
