"""Read audio files block by block, at any position."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile as sf

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError, writing
from rtbss.limits import MAX_CHANNELS, MAX_FILE_RATE, MIN_FILE_RATE

SUFFIXES = ".wav .bwf .rf64 .w64 .flac .ogg .oga .opus .mp3 .aif .aiff .aifc .au .caf .sph".split()  # noqa: SIM905
_UNSTATED = 1 << 62  # libsndfile gives a length above this when the header has none
_EXACT = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")  # encodings in which a seek lands on the very sample
_CONVERSION = "convert it with `ffmpeg -i INPUT -c:a pcm_f32le OUTPUT.wav`"


class _Forwards(sf.SoundFile):
    """soundfile seeks after every read, which fails in a FLAC of unstated length and clicks in MP3."""

    def seekable(self) -> bool:
        return False


@contextmanager
def open_audio(*paths: Path) -> Iterator[Reader]:
    """One audio file, or several as the channels of one recording. Shorter ones are padded with silence."""
    with ExitStack() as stack:
        files = [(path, _open(path, stack)) for path in paths]

        def read(start: int, stop: int) -> np.ndarray:
            blocks = [_read(path, file, start, stop) for path, file in files]
            return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

        rate, channels = files[0][1].samplerate, sum(file.channels for _, file in files)
        length = max(file.frames for _, file in files)
        if channels > MAX_CHANNELS:
            raise InputError(f"the files have {channels} channels together; the limit is {MAX_CHANNELS}")
        for path, file in files:
            if file.samplerate != rate:
                rates = f"{paths[0]} is at {rate} Hz but {path} is at {file.samplerate} Hz"
                raise InputError(f"{rates}; the channels of one recording must have one rate")
        for path, file in files:
            if length - file.frames > max(2 * rate, length / 10):
                lengths = f"{path} lasts {file.frames / rate:.1f} s but another file {length / rate:.1f} s"
                raise InputError(f"{lengths}; the channels of one recording must be nearly equally long")
        yield Reader(read, rate, channels, length)


def read_audio(*paths: Path) -> tuple[np.ndarray, int]:
    """All of a file, or of several merged: (samples, channels) float32, and the rate."""
    with open_audio(*paths) as audio:
        return audio.whole(), audio.rate


def _read(path: Path, file: sf.SoundFile, start: int, stop: int) -> np.ndarray:
    if start >= file.frames:
        return np.zeros((stop - start, file.channels), np.float32)
    try:
        file.seek(start)
        return file.read(stop - start, "float32", always_2d=True, fill_value=0)
    except sf.LibsndfileError as error:
        raise _damaged(path, error) from None


def _open(path: Path, stack: ExitStack) -> sf.SoundFile:
    try:
        # libsndfile says only "System error" of a missing file, and takes a name ending in .raw for a format.
        descriptor = os.dup(stack.enter_context(path.open("rb")).fileno())
        file = stack.enter_context(_Forwards(descriptor))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except sf.LibsndfileError as error:
        raise InputError(f"cannot read {path}: {_cause(path, error)}") from None
    if file.channels > MAX_CHANNELS:
        raise InputError(f"{path} has {file.channels} channels; the limit is {MAX_CHANNELS}")
    if not MIN_FILE_RATE <= file.samplerate <= MAX_FILE_RATE:
        raise InputError(f"{path} is at {file.samplerate} Hz; the limits are {MIN_FILE_RATE} and {MAX_FILE_RATE} Hz")
    if file.frames > _UNSTATED or not file.subtype.startswith(_EXACT) or not path.is_file():
        file = _decoded(path, file, stack)
    if not file.frames:
        raise InputError(f"{path} holds no audio; if its recorder was cut off, {_CONVERSION}")
    return file


def _decoded(path: Path, file: sf.SoundFile, stack: ExitStack) -> sf.SoundFile:
    """A temporary copy that has a length and can be read at any position."""
    with writing(Path(tempfile.gettempdir())), tempfile.TemporaryFile() as spool:
        try:
            while len(block := file.read(1 << 16, "float32")):
                spool.write(block.data)
        except sf.LibsndfileError as error:
            raise _damaged(path, error) from None
        spool.seek(0)
        copy = _Forwards(os.dup(spool.fileno()), "r", file.samplerate, file.channels, "FLOAT", "CPU", "RAW")
    return stack.enter_context(copy)


def _cause(path: Path, error: sf.LibsndfileError) -> str:
    if path.is_file() and not path.stat().st_size:
        return "the file is empty"
    if "unimplemented" in error.error_string:
        return f"libsndfile cannot decode its bit depth or encoding; {_CONVERSION}"
    return f"it is not audio that libsndfile knows ({error.error_string.rstrip('.')}); if it is audio, {_CONVERSION}"


def _damaged(path: Path, error: sf.LibsndfileError) -> InputError:
    return InputError(
        f"{path} is damaged or cut short ({error.error_string.rstrip('.')}); to save the rest, {_CONVERSION}"
    )
