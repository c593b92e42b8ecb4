"""An output folder for listeners: named tracks at one loudness, a mixdown, labels and the transcript."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal, get_args

import av
import numpy as np

from rtbss.dsp.limiter import Limiter
from rtbss.dsp.loudness import step_samples
from rtbss.dsp.reader import Reader
from rtbss.errors import InputError, OutputError, writing
from rtbss.meeting import transcript
from rtbss.meeting.folder import Meeting, Source, is_output_folder, read_meeting
from rtbss.meeting.levels import Levels, with_margin
from rtbss.text import read_json

Format = Literal["flac", "opus", "wav"]
LOUDNESS = -23.0  # LUFS, as in EBU R 128; it leaves speech its peaks
MIXDOWN, LABELS, LISTING = "mixdown", "labels.txt", ".rtbss-export.json"
OPUS_BYTES_PER_HOUR = 24e6  # for all tracks together, without the container's share
OPUS_BIT_RATES = (6000, 32000)  # the codec's least, and plenty for speech
GATE_DB = -15.0  # from a person's loudness: outside their turns, Opus spends no bits on what is softer
_BLOCK_STEPS = 100
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # no file on Windows has such a name


@dataclass(frozen=True)
class _Track:
    audio: Reader
    gains: np.ndarray  # (steps,) float32
    is_speech: bool

    def read(self, start: int, stop: int) -> np.ndarray:
        """`start` is a whole number of steps. The gain ramps over each step, from the last one's."""
        step = step_samples(self.audio.rate)
        steps = np.arange(start // step, -(-stop // step))
        before, after = self.gains[np.maximum(steps - 1, 0), None], self.gains[steps, None]
        gains = before + (after - before) * np.linspace(0, 1, step, dtype=np.float32)
        return self.audio.read(start, stop)[:, 0] * gains.ravel()[: stop - start]


def export(
    folder: Path, out: Path, format: Format = "flac", progress: Callable[[float], None] = lambda done: None
) -> list[Path]:
    """Write into `out`, in place of an earlier export there. Returns the files."""
    if format not in get_args(Format):
        raise InputError(f"the format must be one of {', '.join(get_args(Format))}, not {format!r}")
    meeting = read_meeting(folder)
    if not meeting.sources:
        raise InputError(f"{folder} has no source to export")
    if is_output_folder(out):
        raise OutputError(f"{out} is an output folder; export into a folder of its own")
    stems = file_stems(meeting.sources.values())
    audio = [f"{stem}.{format}" for stem in (*stems.values(), MIXDOWN)]
    labels = "".join(f"{turn.start:.3f}\t{turn.stop:.3f}\t{_line(meeting.label(turn.id))}\n" for turn in meeting.turns)
    texts = {LABELS: labels.encode(errors="replace")}
    if meeting.transcript:  # as the files now are, with any corrections by hand
        texts |= {name: (folder / name).read_bytes() for name in transcript.FILES if (folder / name).exists()}
    with _replacing_export(out, [*audio, *texts]) as draft, ExitStack() as files:
        tracks: list[_Track] = []
        for id in stems:
            progress(0.1 * len(tracks) / len(stems))
            tracks.append(_levelled(meeting, id, files.enter_context(meeting.audio(id)), gated=format == "opus"))
        _write_audio(tracks, [draft / name for name in audio], format, lambda done: progress(0.1 + 0.9 * done))
        for name, data in texts.items():
            (draft / name).write_bytes(data)
    return [out / name for name in (*audio, *texts)]


def file_stems(sources: Iterable[Source]) -> dict[int, str]:
    """By id, a name that every file system takes, and that differs from the others even without case."""
    taken, stems = {MIXDOWN}, {}
    for source in sources:
        stem = re.sub(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]', "_", source.label)
        stem = stem.encode()[:200].decode(errors="ignore").strip(". ").lstrip("-") or f"source{source.id}"
        stem = f"_{stem}" if _DEVICES.fullmatch(stem) else stem
        while stem.casefold() in taken:
            stem += f" ({source.id})"
        taken.add(stem.casefold())
        stems[source.id] = stem
    return stems


def _line(text: str) -> str:
    return " ".join(text.split())


def _levelled(meeting: Meeting, id: int, audio: Reader, gated: bool) -> _Track:
    levels = Levels.measure(meeting, id)
    gain = 10 ** ((LOUDNESS - levels.loudness) / 20) if np.isfinite(levels.loudness) else 1.0
    heard = with_margin(levels.in_turn | levels.above(GATE_DB)) if gated else np.ones_like(levels.in_turn)
    return _Track(audio, np.float32(gain) * heard, meeting.sources[id].kind == "speech")


def _write_audio(tracks: list[_Track], paths: list[Path], format: Format, progress: Callable[[float], None]) -> None:
    """The last path is the mixdown's. A fan at the loudness of speech would spoil it, so it has the people alone."""
    rate, length = tracks[0].audio.rate, tracks[0].audio.length
    mixed = np.array([track.is_speech for track in tracks])
    mixed |= not mixed.any()
    streams = 1 + sum(np.mean(track.gains > 0) for track in tracks)  # that sound at a time, on average
    bit_rate = int(np.clip(8 * OPUS_BYTES_PER_HOUR / 3600 / streams, *OPUS_BIT_RATES))
    limiter, size = Limiter(rate, len(paths)), _BLOCK_STEPS * step_samples(rate)
    with ExitStack() as files:
        writers = [files.enter_context(_encoder(path, format, rate, bit_rate)) for path in paths]
        for start in range(0, length, size):
            progress(start / length)
            rows = [track.read(start, min(start + size, length)) for track in tracks]
            block = limiter.process(np.array([*rows, sum(compress(rows, mixed))]).T)
            for write, samples in zip(writers, block.T, strict=True):
                write(samples)


@contextmanager
def _encoder(path: Path, format: Format, rate: int, bit_rate: int) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that takes (samples,) float32. FLAC and WAV have 16 bits."""
    with path.open("wb") as file, av.open(file, "w", format, {"rf64": "auto"} if format == "wav" else {}) as container:
        if format == "opus":
            native = min((native for native in (8000, 12000, 16000, 24000) if native >= rate), default=48000)
            options = {"frame_duration": "60", "vbr": "constrained", "compression_level": "3"}
            stream = container.add_stream("libopus", native, options, layout="mono", bit_rate=bit_rate)
        else:
            stream = container.add_stream(
                "flac" if format == "flac" else "pcm_s16le", rate, layout="mono", format="s16"
            )
        assert isinstance(stream, av.AudioStream)
        written = 0

        def write(samples: np.ndarray) -> None:
            nonlocal written
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
            frame.sample_rate, frame.pts = rate, written
            written += len(samples)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))


@contextmanager
def _replacing_export(out: Path, names: list[str]) -> Iterator[Path]:
    """Yields where to write `names`. Once whole, they take the place of the last export, and of nothing else."""
    with writing(out):
        if out.exists() and not out.is_dir():
            raise OutputError(f"{out} is a file; the output must be a folder")
        listed = read_json(out / LISTING) if (out / LISTING).exists() else {}
        present = {path.name: path for path in out.glob("*")}
        ours = [path for name, path in present.items() if isinstance(listed, dict) and listed.get(name) == _stamp(path)]
        for path in (out / name for name in names):
            if path.exists() and not any(map(path.samefile, ours)):
                raise OutputError(
                    f"{path} is not as an earlier export left it, and is in the way; choose another folder"
                )
        made = [path for path in (out, *out.parents) if not path.exists()]
        out.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="unfinished-", dir=out))
        try:
            yield draft
            (draft / LISTING).write_text(json.dumps({name: _stamp(draft / name) for name in names}), encoding="utf-8")
            for path in ours:
                path.unlink()
            for name in (LISTING, *names):
                (draft / name).replace(out / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):  # they are empty only after a failure
                for path in made:
                    path.rmdir()


def _stamp(path: Path) -> list[int]:
    """Tells a file that has been changed since. Some file systems keep times only to two seconds."""
    return [path.stat().st_size, int(path.stat().st_mtime) // 2] if path.is_file() else []
