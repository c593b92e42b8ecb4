"""A float WAV file that is valid after every write, and turns into RF64 when it passes 4 GiB.

libsndfile drops a WAV's tail past 4 GiB, leaves an RF64 empty if killed, and writes silence byte by byte.
"""

import os
import struct
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.io.audio import open_audio
from rtbss.rewriting import replacing

RIFF_LIMIT = 0xFFFFFFFF
HEADER_BYTES = 94
_IEEE_FLOAT = 3
_BLOCK = 1 << 16


def header(rate: int, channels: int, length: int) -> bytes:
    """The JUNK chunk keeps the place of RF64's ds64 (EBU Tech 3306)."""
    frame = 4 * channels
    data = length * frame
    riff = HEADER_BYTES - 8 + data
    if riff < RIFF_LIMIT:
        start = struct.pack("<4sI4s4sI28x", b"RIFF", riff, b"WAVE", b"JUNK", 28)
    else:
        start = struct.pack("<4sI4s4sIQQQI", b"RF64", RIFF_LIMIT, b"WAVE", b"ds64", 28, riff, data, length, 0)
        data = length = RIFF_LIMIT
    layout = struct.pack("<4sIHHIIHHH", b"fmt ", 18, _IEEE_FLOAT, channels, rate, rate * frame, frame, 32, 0)
    return start + layout + struct.pack("<4sII4sI", b"fact", 4, length, b"data", data)


class WavFile:
    """It stays open, because Windows would refuse to open it again while a player has it."""

    def __init__(self, path: Path, rate: int) -> None:
        self._file, self._rate = path.open("r+b" if path.exists() else "wb"), rate

    def write_at(self, start: int, audio: np.ndarray) -> None:
        """Make `audio` (samples, channels) the file's end, from sample `start`. A gap is silence, and costs no time."""
        channels = audio.shape[1]
        self._file.seek(HEADER_BYTES + 4 * channels * start)
        self._file.write(np.ascontiguousarray(audio, "<f4").data)
        self._file.truncate()
        self._file.seek(0)
        self._file.write(header(self._rate, channels, start + len(audio)))
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def write_at(path: Path, rate: int, start: int, audio: np.ndarray) -> None:
    """`WavFile.write_at`, once."""
    with closing(WavFile(path, rate)) as file:
        file.write_at(start, audio)


def amplify(path: Path, gain: np.float32) -> None:
    """Scale the samples of a `WavFile` where they lie."""
    with path.open("r+b") as file:
        file.seek(HEADER_BYTES)
        while block := file.read(16 * _BLOCK):
            file.seek(-len(block), os.SEEK_CUR)
            file.write((np.frombuffer(block, "<f4") * gain).astype("<f4", copy=False).data)


def write_sum(paths: Sequence[Path], target: Path) -> None:
    """Add files of one rate and channel count. `target` may be one of them; it changes only once the sum is whole."""
    with replacing(target) as draft, ExitStack() as stack:
        parts: list[Reader] = [stack.enter_context(open_audio(path)) for path in paths]
        file, length = stack.enter_context(closing(WavFile(draft, parts[0].rate))), max(part.length for part in parts)
        for start in range(0, length, _BLOCK):
            stop = min(start + _BLOCK, length)
            file.write_at(start, np.sum([part.padded(start, stop) for part in parts], 0))
