"""Compressed audio and video files, through FFmpeg.

They state their length badly and seek inexactly, and a recording is read several times. So each is decoded once, into
temporary files that have no name.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from rtbss.dsp.reader import Reader, resampled, side_by_side
from rtbss.errors import InputError, writing
from rtbss.io import ogg
from rtbss.io.damage import check_file_form, loss_note
from rtbss.limits import MAX_CHANNELS
from rtbss.text import counted

_LEAST_LOSS = 0.015  # seconds: a jump in the timestamps below this is rounding, or a clock's jitter
_LONGEST_JUMP = 600.0  # seconds: one above this is a new origin, and no loss
_SLACK = 0.25  # seconds by which a whole track may fall short of its stated length
_BATCH = 1 << 15  # samples converted at once
_STATED_EXACTLY = {"flac", "mov", "wav", "aiff", "w64", "caf", "matroska"}  # formats whose length is no estimate
_UNTIMED = {"mp3", "aac", "ac3"}  # bare frames, whose timestamps FFmpeg makes up by counting
_MOST_FAILURES = 100  # to find the next packet, in a row


def _scratch_folder() -> Path:
    """/tmp is often memory, which hours of samples would fill; /var/tmp is a disk by convention."""
    on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return Path("/var/tmp" if on_disk else tempfile.gettempdir())


class _Track:
    """One audio track as it is decoded. What is lost becomes silence, so that the rest keeps its time."""

    def __init__(self, path: Path, spool: BinaryIO) -> None:
        self._path, self._spool = path, spool
        self.rate = self.channels = self.length = 0  # set by the first frame; a later part is converted to them
        self.origin = 0.0  # seconds on the file's clock, of the first sample
        self.losses: list[tuple[float, float]] = []  # when, and for how long
        self._waiting: Any = av.AudioFifo()  # frames are short, and converting each by itself would cost most
        self._converter: Any = None
        self._due: float | None = None  # the timestamp that the next frame should have
        self._refused = 0.0  # seconds, since the last frame
        self._bytes = self._seconds = 1e-9  # decoded so far
        self._frame_samples = 0  # of the first

    def decode(self, stream: Any, packet: Any, kind: str) -> None:
        """`kind` is the file's format. No `packet` means the end."""
        try:
            frames = stream.decode(packet)
        except av.error.FFmpegError:
            if packet and not bytes(packet).startswith((b"ID3", b"TAG")):  # as between MP3 files that were joined
                self._refused += packet.size * self._seconds / self._bytes if self.rate else 0
            return
        self._bytes += packet.size if packet else 0
        for frame in frames:
            if not self.rate:
                self._begin(frame)
            time = None if kind in _UNTIMED else frame.time
            if kind == "flac" and (frame is not frames[0] or not packet):
                time = self._due
            elif kind == "flac":
                time = _flac_position(bytes(packet)[:11], self._frame_samples) / self.rate
            self._add(frame, time)

    def _begin(self, frame: Any) -> None:
        self.rate, self.channels, self._layout = frame.sample_rate, frame.layout.nb_channels, frame.layout
        check_file_form(self._path, self.rate, self.channels)
        self._format = "s16" if frame.format.name in ("s16", "s16p") else "flt"
        self._type = np.dtype(np.int16 if self._format == "s16" else np.float32)
        self.origin, self._frame_samples = frame.time or 0.0, frame.samples

    def _add(self, frame: Any, time: float | None) -> None:
        lost = self._refused if time is None or self._due is None else time - self._due
        if _LEAST_LOSS < lost < _LONGEST_JUMP:
            self._flush()
            self.losses.append((self.length / self.rate, lost))
            self.length += round(lost * self.rate)
        seconds = frame.samples / frame.sample_rate
        self._due, self._refused = None if time is None else time + seconds, 0.0
        self._seconds += seconds
        frame.pts = None
        try:
            self._waiting.write(frame)
        except ValueError:  # the rate, the channels or the sample type has changed
            self._flush()
            self._waiting.write(frame)
        if self._waiting.samples >= _BATCH:
            self._convert(self._waiting.read())

    def _convert(self, batch: Any) -> None:
        self._converter = self._converter or av.AudioResampler(self._format, self._layout, self.rate)
        size = self.channels * self._type.itemsize
        for frame in self._converter.resample(batch):
            self._spool.seek(self.length * size)
            self._spool.write(memoryview(frame.planes[0])[: frame.samples * size])
            self.length += frame.samples

    def _flush(self) -> None:
        if self._waiting.samples:
            self._convert(self._waiting.read())
        if self._converter:
            self._convert(None)
        self._waiting, self._converter = av.AudioFifo(), None

    def end_part(self, stated: float) -> None:
        """`stated` is the length in seconds that the file claims, or 0."""
        self._flush()
        self._spool.flush()
        if self.rate and (short := max(stated - self.length / self.rate, self._refused)) > _SLACK:
            self.losses.append((self.length / self.rate, short))
        self._due, self._refused = None, 0.0

    def reader(self, origin: float) -> Reader:
        """Sample 0 is at `origin` on the file's clock."""
        spool, channels, kind = self._spool, self.channels, self._type

        def read(start: int, stop: int) -> np.ndarray:
            samples = np.zeros((stop - start, channels), kind)
            spool.seek(start * channels * kind.itemsize)
            spool.readinto(samples.reshape(-1).data)  # type: ignore[attr-defined]
            return samples * np.float32(2**-15) if kind == np.int16 else samples

        own, late = Reader(read, self.rate, channels, self.length), round((self.origin - origin) * self.rate)
        if late >= _LONGEST_JUMP * self.rate:
            late = 0
        return replace(own, read=lambda start, stop: own.padded(start - late, stop - late), length=own.length + late)


def _flac_position(header: bytes, frame_samples: int) -> int:
    """A frame's first sample, from its header (RFC 9639, 9.1.5). FFmpeg only counts, and so hides a lost frame."""
    ones = 8 - (header[4] ^ 0xFF).bit_length()  # coded as in UTF-8: the leading ones count the bytes
    number = header[4] & 0x7F >> ones
    for byte in header[5 : 4 + ones]:
        number = number << 6 | byte & 0x3F
    return number if header[1] & 1 else number * frame_samples


def _stated_seconds(container: Any, stream: Any, kind: str) -> float:
    if kind == "mp3":  # only its optional header knows the length; without, FFmpeg guesses
        return float(stream.duration * stream.time_base) if stream.start_time and stream.duration else 0
    if kind not in _STATED_EXACTLY:
        return 0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if kind == "matroska" and len(parts := stream.metadata.get("DURATION", "").split(":")) == 3:
        with suppress(ValueError):
            return (
                3600 * int(parts[0])
                + 60 * int(parts[1])
                + float(parts[2])
                - float((stream.start_time or 0) * stream.time_base)
            )
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


@contextmanager
def _spool(folder: Path) -> Iterator[BinaryIO]:
    """A scratch file. On a full disk, closing fails again on what is buffered, and would hide the first error."""
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):
            file.close()


@contextmanager
def decoded(path: Path, file: BinaryIO) -> Iterator[Reader]:
    """Every audio track of `file`, side by side and at the first one's rate."""
    with ExitStack() as stack:
        tracks: list[_Track] = []

        def track(number: int) -> _Track:
            if number == len(tracks):
                tracks.append(_Track(path, stack.enter_context(_spool(folder))))
            return tracks[number]

        with writing(folder := _scratch_folder()):
            chained = ogg.is_ogg(file)
            outcomes = [_decode(path, part, track) for part in (ogg.links(file) if chained else [file])]
            whole = all(whole for whole, _ in outcomes) and not (chained and ogg.breaks_off(file))
        if not (heard := [one for one in tracks if one.length]):
            undecodable = len(tracks) < outcomes[0][1]
            raise InputError(f"{path} holds no audio{' that can be decoded' if undecodable else ''}")
        origin = min(one.origin for one in heard)
        audio = side_by_side([resampled(one.reader(origin), heard[0].rate) for one in heard])
        check_file_form(path, audio.rate, audio.channels)
        notes = [loss_note(path, one.losses, one.length / one.rate) for one in heard if one.losses][:1]
        if not whole and not notes:
            notes.append(f"{path} is cut short: whatever came after {audio.length / audio.rate:.2f} s is lost")
        if (skipped := outcomes[0][1] - len(heard)) > 0:
            notes.append(f"{path} has {counted(skipped, 'more audio track')} that cannot be decoded")
        yield replace(audio, notes=tuple(notes))


def _decode(path: Path, file: BinaryIO, track: Callable[[int], _Track]) -> tuple[bool, int]:
    """Decode the nth audio stream into `track(n)`. Returns whether the end was reached, and how many streams there are.

    Reading goes on past an error for as long as that yields anything.
    """
    try:
        # A playlist or a reference movie names other files and hosts, which are not the user's input.
        container = av.open(file, "r", options={"protocol_whitelist": "none"})
    except (av.error.FFmpegError, OSError) as error:
        if track(0).length:  # a later link of a chain
            return False, 0
        raise InputError(f"cannot read {path}: {_cause(path, error)}") from None
    with container:
        kind, failures = container.format.name.split(",")[0], 0
        streams = [stream for stream in container.streams.audio if stream.codec_context]
        if len(streams) > MAX_CHANNELS:
            raise InputError(f"{path} has {len(streams)} audio tracks; the limit is {MAX_CHANNELS} channels")
        tracks = {stream.index: (track(number), stream) for number, stream in enumerate(streams)}
        while streams and failures < _MOST_FAILURES:
            try:
                for packet in container.demux(*streams):
                    if packet.size:
                        failures, (own, stream) = 0, tracks[packet.stream_index]
                        own.decode(stream, packet, kind)
                break
            except av.error.FFmpegError:
                failures += 1
        for own, stream in tracks.values():
            own.decode(stream, None, kind)
            own.end_part(stated := _stated_seconds(container, stream, kind))
            if kind == "mov" and 0 < own.length - stated * own.rate < _SLACK * own.rate:
                own.length = round(stated * own.rate)  # AAC fills up its last frame
        return not failures, len(container.streams.audio)


def _cause(path: Path, error: Exception) -> str:
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(8)
        if not head:
            return "the file is empty"
        if head[4:] == b"ftyp":
            return "it lacks the index that a recorder writes last, so it was cut off or is not fully copied"
    return f"it is not audio or video that FFmpeg knows ({getattr(error, 'strerror', None) or error})"
