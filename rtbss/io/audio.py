"""Read audio files block by block, at any position, and to their true end."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile as sf

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError
from rtbss.io.damage import check_file_form, loss_note
from rtbss.io.riff import Extent, wav_extent

SUFFIXES = (  # noqa: SIM905
    ".wav .bwf .rf64 .w64 .flac .ogg .oga .opus .mp3 .aif .aiff .aifc .au .caf .sph .amb .wv .wma .amr "
    ".aac .ac3 .m4a .mka .mp4 .m4v .mov .mkv .webm .3gp .avi .mts .m2ts .mxf"
).split()
_PLAIN = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")  # encodings in which each sample has a place of its own


@contextmanager
def open_audio(path: Path) -> Iterator[Reader]:
    """An audio file, or all audio tracks of a video side by side. Its `notes` tell of any damage.

    Plain samples are read where they lie, by libsndfile. FFmpeg decodes everything else.
    """
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb", buffering=0))
            audio = _plain(path, file, stack) if path.is_file() else None
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if audio is None or not audio.length:
            from rtbss.io.decoding import decoded  # slow to import

            if file.seekable():
                file.seek(0)
            audio = stack.enter_context(decoded(path, file))
        yield audio


def read_audio(path: Path) -> tuple[np.ndarray, int]:
    """All of a file: (samples, channels) float32, and the rate."""
    with open_audio(path) as audio:
        return audio.whole(), audio.rate


def _plain(path: Path, file: BinaryIO, stack: ExitStack) -> Reader | None:
    extent, sound = wav_extent(file), None
    file.seek(0)
    if re.match(rb"ID3|\xff[\xe0-\xff]|fLaC|OggS", file.read(4)):  # its MP3 decoder would complain on the terminal
        return None
    file.seek(0)
    with suppress(sf.LibsndfileError):
        # By descriptor, because libsndfile takes a name that ends in .raw for a format.
        sound = stack.enter_context(sf.SoundFile(os.dup(file.fileno())))
    if sound is None or not sound.subtype.startswith(_PLAIN):
        return None
    check_file_form(path, sound.samplerate, sound.channels)

    def read(start: int, stop: int) -> np.ndarray:
        try:
            sound.seek(start)
            return sound.read(stop - start, "float32", always_2d=True, fill_value=0)
        except sf.LibsndfileError as error:
            raise InputError(f"cannot read {path}: {error.error_string}") from None

    audio, lost = Reader(read, sound.samplerate, sound.channels, sound.frames), 0.0
    if extent:
        lost = extent.missing // extent.frame / audio.rate
        if extent.size // extent.frame != sound.frames:
            audio = _headless(file, extent, sound)
    elif sizes := re.search(r"(?:SSND|riff|data|Data Size) *: (\d+) \(should be (\d+)\)", sound.extra_info):
        lost = (int(sizes[1]) / max(int(sizes[2]), 1) - 1) * audio.length / audio.rate
    seconds = audio.length / audio.rate
    return replace(audio, notes=(loss_note(path, [(seconds, lost)], seconds),)) if lost > 0 else audio


def _headless(file: BinaryIO, extent: Extent, like: sf.SoundFile) -> Reader:
    """The samples in `extent`, for a file whose header misleads libsndfile."""
    form = {"samplerate": like.samplerate, "channels": like.channels, "subtype": like.subtype, "endian": extent.order}

    def read(start: int, stop: int) -> np.ndarray:
        file.seek(extent.start + start * extent.frame)
        data, size = io.BytesIO(), (stop - start) * extent.frame
        while data.tell() < size and data.write(file.read(size - data.tell())):  # one read gives 2 GiB at most
            pass
        data.seek(0)
        return sf.read(data, stop - start, dtype="float32", always_2d=True, fill_value=0, format="RAW", **form)[0]

    return Reader(read, like.samplerate, like.channels, extent.size // extent.frame)
