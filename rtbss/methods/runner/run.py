"""Run any method on a recording."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rtbss.dsp.reader import Reader, resampled
from rtbss.errors import InputError, RtbssError
from rtbss.limits import MAX_FILE_RATE, MAX_WHOLE_SAMPLES, MIN_FILE_RATE, check_rate
from rtbss.methods.common.options import Progress
from rtbss.methods.common.pieces import as_piece, collect, without_directions
from rtbss.methods.common.tracks import at_loudest, derive_tracks
from rtbss.methods.runner.ceiling import under_ceiling
from rtbss.methods.runner.channels import Examination, examine, finite, survey
from rtbss.methods.runner.gaps import Gaps
from rtbss.methods.runner.lines import Lines
from rtbss.methods.runner.prepare import cleaned
from rtbss.methods.runner.reference import FAINT_DB, References
from rtbss.methods.table import OWN, Method, load_method
from rtbss.results import Piece, Separation
from rtbss.settings import Settings
from rtbss.spatial.arrays import load_array
from rtbss.spatial.channels import describe, too_few


def separate(
    audio: np.ndarray,
    rate: int,
    method: str | Callable[..., Any] = "auto",
    *,
    work_rate: int | None = None,
    seed: int = 0,
    progress: Progress = lambda done: None,
    **keywords: Any,
) -> Separation:
    """Separate `audio` (samples, channels).

    `method` is a name from `rtbss methods`, or your own function `(audio, rate)` that returns (samples, sources).
    `keywords` are those of `rtbss.Separator` (array, microphones, sources, max_sources, images, dereverb, ...) and the
    method's own options. `work_rate` resamples first, and is then the result's rate. `progress` gets the fraction done.
    """
    settings = Settings.of({name: keywords.pop(name) for name in Settings().keywords() if name in keywords})
    run = Run(_reader(audio, rate), load_method(method), settings, keywords, work_rate, seed)
    result = collect(run.pieces(progress), run.length)
    return replace(result, notes=tuple(run.notes), extras=run.result.extras if run.result else {})


def _reader(audio: np.ndarray, rate: int) -> Reader:
    audio = np.asarray(audio)
    if audio.ndim not in (1, 2) or audio.dtype.kind not in "fiu" or not audio.size:
        raise InputError(f"audio must be real numbers, (samples, channels); not {audio.dtype} of shape {audio.shape}")
    if not MIN_FILE_RATE <= rate <= MAX_FILE_RATE or rate != int(rate):
        raise InputError(f"the rate must be a whole number from {MIN_FILE_RATE} to {MAX_FILE_RATE} Hz, not {rate}")
    if audio.dtype.kind != "f":
        full_scale = 2.0 ** (8 * audio.itemsize - 1)
        audio = audio / full_scale - (audio.dtype.kind == "u")
    with np.errstate(over="ignore"):
        samples = np.ascontiguousarray(audio.reshape(len(audio), -1), np.float32)
    return Reader.of(samples, int(rate))


class Run:
    """One method on one recording. Bad input is refused on construction; the work is done by `pieces`."""

    def __init__(
        self, audio: Reader, method: Method, settings: Settings, options: dict[str, Any], rate: int | None, seed: int
    ) -> None:
        """`options` are the method's own, and `rate` is the one to work at."""
        self.method, self.settings, self.options, self.seed = method, settings, options, seed
        self.rate = audio.rate if rate is None else rate
        self.notes = list(audio.notes)  # lines for the user; more come while `pieces` runs
        self.result: Separation | None = None  # from a method that took the recording whole
        self._examined: Examination | None = None  # unless the method does that itself
        self._lines: Lines | None = None
        check_rate(self.rate)
        _check_options(method, options, seed)
        method.check_choices(options)
        if method.row.live:
            self.audio = self._for_engine(audio)
        else:
            if settings.focus is not None:
                raise InputError(f"--focus is the live engine's; give --method stream, not {method.name}")
            if not method.separate_blocks:
                self._check_size(audio)
            self._examined = examined = self._examine(audio)
            self.audio = resampled(examined.audio, self.rate)
            if examined.lines:
                lines = finite(audio).select(tuple(number - 1 for number in examined.lines))
                self._lines = Lines(resampled(lines, self.rate), examined.lines)
            self.notes += [describe(examined.left_out)] if examined.left_out else []
            self.notes += [
                one.text for one in examined.findings if one.channels[0] not in examined.left_out or one.kind == "order"
            ]
        self.length = self.audio.length

    def pieces(self, progress: Progress) -> Iterator[Piece]:
        """They tile the recording, at `rate`."""
        if self._examined is None:
            from rtbss.methods.stream import run_engine

            pieces = run_engine(self.audio, self.settings, progress)
        else:
            pieces = self._by_method(self._examined, progress)
        # BLAS's threads would fight those of our methods for the cores, and its rounding depends on their number.
        with threadpool_limits(None if self.method.row is OWN else 1, "blas"):
            for piece in pieces:
                if not np.isfinite(piece.audio).all():
                    raise RtbssError(f"{self.method.name} broke down on this recording: its output is not finite")
                lines = (line for snapshot in piece.snapshots for line in snapshot.warnings)
                self.notes += dict.fromkeys(line for line in lines if line not in self.notes)
                yield piece
        progress(1.0)

    def _examine(self, audio: Reader, mending: bool = True) -> Examination:
        row, array = self.method.row, self.settings.array
        examined = examine(audio, self.settings, room=row.needs == "array", mending=mending)
        # Two channels that are the same are more likely a mistake than a wish for a method's way with one.
        if len(examined.microphones) < (2 if examined.left_out and row.needs != "any" else row.fewest_channels):
            raise too_few(examined.left_out, None if array is None else load_array(array))
        return examined

    def _for_engine(self, audio: Reader) -> Reader:
        """The engine cleans and checks its input itself, as it does live; but it would wait for a second microphone."""
        try:
            self._examine(replace(audio, length=min(audio.length, 20 * audio.rate)), mending=False)
        except InputError:
            self._examine(audio, mending=False)
        if self.rate == audio.rate:
            return audio
        self.notes += [finding.text for finding in survey(audio, tuple(range(1, audio.channels + 1)))[1]]
        return resampled(finite(audio), self.rate)  # in that order, or one NaN would spread

    def _check_size(self, audio: Reader) -> None:
        channels = len(self.settings.microphones or range(audio.channels))
        if audio.length > (most := MAX_WHOLE_SAMPLES // channels * audio.rate // self.rate):
            limit = f"{most / audio.rate / 60:.0f} minutes of {channels} channel(s) at {self.rate} Hz"
            raise InputError(f"{self.method.name} takes at most {limit}; auto and stream take any length")

    def _by_method(self, examined: Examination, progress: Progress) -> Iterator[Piece]:
        settings, method, audio = self.settings, self.method, self.audio
        if settings.ignore and examined.positions is None:
            raise InputError("--ignore needs an --array that fits the recording, to know the directions")
        if settings.latency_ms != Settings.latency_ms:
            self.notes.append(f"--latency is the live engine's, and has no effect on {method.name}")
        if settings.linear and "linear" not in inspect.signature(method.separate).parameters:
            self.notes.append(f"--linear has no effect on {method.name}")
        common = {name: getattr(settings, name) for name in ("sources", "max_sources", "linear", "sounds")}
        common |= {"mics": examined.positions, "owners": examined.owners, "seed": self.seed, "progress": progress}
        # Images cost time and memory, so they are made only where another microphone may be needed.
        uneven = examined.close or examined.lead > FAINT_DB or (audio.channels == 2 and examined.positions is None)
        common["images"] = settings.images or (uneven and method.row is not OWN)
        playback = examined.playback and resampled(examined.playback, self.rate)
        gaps = Gaps(audio) if method.separate_blocks and not examined.silent else None
        if method.separate_blocks and gaps and gaps.sound >= self.rate:
            clean = cleaned(gaps.closed(audio), playback and gaps.closed(playback), method.row, settings.dereverb)
            keywords = _accepted(method.separate_blocks, common) | self.options
            pieces: Iterable[Piece] = gaps.reopened(
                method.separate_blocks(clean.read, clean.rate, clean.channels, clean.length, **keywords)
            )
        else:
            clean = audio if examined.silent else cleaned(audio, playback, method.row, settings.dereverb)
            self.result = self._whole(clean.whole(), examined, _accepted(method.separate, common) | self.options)
            self.notes += self.result.notes
            pieces = [as_piece(self.result, np.empty(0))]
        references = References(examined.microphones, examined.owners, settings.images)
        for piece in pieces:
            # The residual is measured from the microphone itself, so it takes whatever was cleaned away.
            piece = replace(piece, reference=audio.read(piece.start, piece.stop)[:, 0])
            piece = piece if method.row is OWN else under_ceiling(piece, examined.peak, self.rate)
            piece = references.apply(without_directions(piece, settings) if settings.ignore else piece)
            yield self._lines.added_to(piece) if self._lines else piece
        self.notes += [] if settings.images else references.notes()

    def _whole(self, audio: np.ndarray, examined: Examination, keywords: dict[str, Any]) -> Separation:
        settings, length = self.settings, len(audio)
        if examined.silent:
            images = np.zeros((length, settings.sources or 0, audio.shape[1]), np.float32)
            result = Separation(images[:, :, 0], images)
        else:
            # No method need cope with less than a few of its frames. The copy is the method's to spoil.
            padded = np.pad(audio, [(0, max(0, self.rate - length)), (0, 0)])
            result = _checked(self.method.separate(padded, self.rate, **keywords), len(padded), self.method.name)
        if settings.images and result.images is None:
            raise InputError(f"{self.method.name} gives no images; leave out --images")
        sources, kept = result.sources[:length], None if result.images is None else result.images[:length]
        tracks = result.tracks if length >= self.rate else ()
        tracks = tracks or derive_tracks(at_loudest(sources, kept), audio, self.rate, examined.positions)
        return replace(result, sources=sources, images=kept, tracks=tracks)


def _takes_anything(function: Callable[..., Any]) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in inspect.signature(function).parameters.values())


def _accepted(function: Callable[..., Any], common: dict[str, Any]) -> dict[str, Any]:
    """The common keywords that `function` names. One that was not given leaves the function's own default."""
    named = inspect.signature(function).parameters
    return {
        name: value
        for name, value in common.items()
        if name in named and (value is not None or named[name].default is inspect.Parameter.empty)
    }


def _check_options(method: Method, options: dict[str, Any], seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    unknown = options.keys() - inspect.signature(method.separate).parameters.keys()
    if "mics" in options:
        raise InputError("give the microphones' positions as `array`")
    if unknown and not _takes_anything(method.separate):
        raise InputError(
            f"{method.name} has no option {min(unknown)!r}; its own are: {', '.join(method.options) or 'none'}"
        )


def _checked(returned: Any, length: int, name: str) -> Separation:
    result = returned if isinstance(returned, Separation) else Separation(returned)
    sources = np.asarray(result.sources)
    if sources.ndim != 2 or len(sources) != length or sources.dtype.kind != "f":
        found = f"{sources.dtype} of shape {sources.shape}"
        raise InputError(f"{name} must return floats of shape ({length}, sources), but returned {found}")
    return replace(result, sources=sources.astype(np.float32, copy=False))
