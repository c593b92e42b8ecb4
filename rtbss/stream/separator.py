"""The live engine: blocks of any length in, one stream for each talker out."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from rtbss.dsp.simd.compiling import reporting_compilation
from rtbss.errors import InputError
from rtbss.limits import check_rate
from rtbss.results import Piece, Snapshot
from rtbss.settings import Settings
from rtbss.spatial.arrays import choose_microphones, load_array
from rtbss.spatial.channels import too_few
from rtbss.stream.chain import Chain, carry_over
from rtbss.stream.framing import Framing
from rtbss.stream.input_monitor import InputMonitor, admit
from rtbss.stream.report import describe_source, describe_spectra
from rtbss.stream.tuning import Tuning


class Separator:
    """Separates a stream of (samples, `channels`) at `rate` hertz. `options` are those of `Settings`.

    The output is `latency` samples behind the input, and depends on the samples alone, never on how they were
    cut into blocks. Set `learning` to False to hold the filters as they are. With `detail`, snapshots carry spectra.
    """

    def __init__(
        self, rate: int, channels: int, *, detail: bool = False, tuning: Tuning | None = None, **options: Any
    ) -> None:
        check_rate(rate)
        self.rate, self.channels, self.settings = int(rate), channels, Settings.of(options)
        settings = self.settings
        array = None if settings.array is None else load_array(settings.array)
        self._layout = layout = choose_microphones(array, channels, settings.microphones, settings.playback)
        if len(layout.microphones) < 2:
            raise too_few({}, array)
        if settings.ignore and layout.positions is None:
            raise InputError("directions can be ignored only when the array's geometry is known; give --array")
        self._detail, self._tuning = detail, tuning or Tuning()
        self._framing = framing = Framing.choose(self.rate, len(layout.microphones), settings.latency_ms)
        self.latency, self.slots, self.learning = framing.latency, settings.slots, True
        self._watch = InputMonitor(
            self.rate, [column + 1 for column in layout.microphones], array, not settings.microphones
        )
        self._columns = np.array([*layout.microphones, *layout.playback], np.int64)
        self._raw = np.zeros((len(self._columns), framing.past + framing.segment), np.float32)
        width = len(layout.microphones) if settings.images else 1
        self._out = np.zeros((self.slots * width, framing.hop + framing.segment), np.float32)
        self._ids, self._clock = itertools.count(1), 0
        self.reset()

    def reset(self) -> None:
        """Forget every source. Ids go on counting."""
        self._chain = Chain(self._framing, self._layout, self._watch.rows, self.settings, self._ids, self._tuning)
        self._out[:] = 0
        self._read_seats()
        self._report()

    def process(self, block: np.ndarray) -> np.ndarray:
        """The next len(`block`) samples of each slot: (samples, slots), float32."""
        pieces = self.feed(block)
        return np.concatenate([piece.audio for piece in pieces]) if pieces else np.zeros((0, self.slots), np.float32)

    def feed(self, block: np.ndarray) -> list[Piece]:
        """As `process`, with the sources' ids, the first microphone and the snapshots."""
        block = self._as_floats(block)
        framing, pieces, done = self._framing, [], 0
        hop, segment = framing.hop, framing.segment
        while done < len(block):
            chain, at = self._chain, self._clock % segment
            stride = hop if chain.busy else framing.long_hop
            count = min(len(block) - done, stride - at % stride)
            if admit(block[done : done + count], self._columns, self._raw, framing.past + at):
                self._watch.note_faults()
            if hops := (at + count) // hop - at // hop:
                chain.render(self._raw, at - at % hop, hops, self._out, self.learning)
            images = self._out[:, at : at + count].T.copy().reshape(count, self.slots, -1)
            reference = self._raw[chain.rows[0], framing.past + at - self.latency :][:count].copy()
            start, ids = self._clock - self.latency, self._slot_ids
            self._clock += count
            done += count
            if self._clock % framing.long_hop == 0:
                self._end_long_hop(at + count)
            snapshots: tuple[Snapshot, ...] = ()
            if self._clock % hop == 0 and self._chain.busy and self._chain.step():
                self._read_seats()
                snapshots = (self._report(),) if self._report_due else ()
            audio = images[:, :, chain.first]
            pieces.append(Piece(start, ids, audio, reference, images if self.settings.images else None, snapshots))
        return pieces

    def _as_floats(self, block: np.ndarray) -> np.ndarray:
        block = np.asarray(block)
        if block.ndim != 2 or block.shape[1] != self.channels:
            raise InputError(f"a block must be (samples, {self.channels}), not {block.shape}")
        if block.dtype.kind == "i":
            block = block / -float(np.iinfo(block.dtype).min)
        elif block.dtype.kind != "f":
            raise InputError(f"samples must be floats or signed integers, not {block.dtype}")
        # One array type, so that no block makes a kernel compile again.
        return np.require(block, np.float32, ["C", "W", "A"])

    def _end_long_hop(self, at: int) -> None:
        """`at` is how much of the segment has come."""
        framing, watch, chain, now = self._framing, self._watch, self._chain, self._clock / self.rate
        if at == framing.segment or not watch.heard:  # a dead channel must be known before the first birth
            watch.inspect(self._raw[: len(self._layout.microphones), framing.past : framing.past + at])
        if watch.rows != chain.rows:
            self._chain = Chain(framing, self._layout, watch.rows, self.settings, self._ids, self._tuning)
            self._chain.take_over(chain, self._raw, now)
        learning = self.learning and watch.usable
        if learning:
            self._chain.end_long_hop(self._raw, at, now)
        if at == framing.segment:
            self._chain.end_segment(self._out, now, learning)
            self._report_due = True  # once a segment: the early update for a birth gives no snapshot
            self._raw, self._out = carry_over(self._raw, framing.past), carry_over(self._out, framing.hop)

    def _read_seats(self) -> None:
        ids = {slot: id for id, slot in self._chain.renderer.seats.values()}
        self._slot_ids = tuple(ids.get(slot, 0) for slot in range(self.slots))

    def _report(self) -> Snapshot:
        chain, framing, seats = self._chain, self._framing, self._chain.renderer.seats
        self._report_due = False
        self.snapshot = Snapshot(
            time=(self._clock - self._clock % framing.segment) / self.rate,
            sources=tuple(describe_source(source, *seat) for source, seat in seats.items()),
            microphones=tuple(self._layout.microphones[row] + 1 for row in chain.rows),
            left_out=self._watch.left_out,
            warnings=self._watch.take_warnings(),
            detail=describe_spectra(chain.learner.mixture, framing, self.slots, seats) if self._detail else None,
        )
        return self.snapshot


def warm_up(progress: Callable[[float], None] | None = None, dereverb: bool = True, playback: bool = True) -> None:
    """Compile or load every kernel of the engine, and those of the front ends that are asked for."""
    progress = progress or (lambda _: None)
    rate, rng = 8000, np.random.default_rng(0)
    # Two bursts of noise that take turns, from opposite sides of a pair of microphones.
    ticks = np.arange(2 * rate)
    bursts = rng.normal(size=len(ticks)) * (ticks % (rate // 4) > rate // 8) + 1e-3 * rng.normal(size=len(ticks))
    other = np.where(ticks // (rate // 2) % 2, np.roll(bursts, 2), np.roll(bursts, -2))
    audio = 0.1 * np.column_stack([bursts, other, bursts])
    separators = [Separator(rate, 3, microphones=(1, 2))]
    if dereverb:
        separators.append(Separator(rate, 3, microphones=(1, 2), dereverb=True))
    if playback:
        separators.append(Separator(rate, 3, microphones=(1, 2), playback=(3,)))
    with reporting_compilation(progress):
        for separator in separators:
            separator.process(audio)
    progress(1.0)
