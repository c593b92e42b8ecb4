"""The live engine: blocks of any length in, one stream for each talker out."""

from collections.abc import Callable, Sequence
from typing import Never

import numpy as np

from rtbss.dsp.simd.compiling import reporting_compilation
from rtbss.errors import InputError
from rtbss.limits import check_rate
from rtbss.results import Piece, Snapshot
from rtbss.settings import LATENCY_RANGE_MS, Settings
from rtbss.spatial.arrays import ArraySpec, choose_microphones, load_array
from rtbss.spatial.channels import too_few
from rtbss.stream.chain import Chain
from rtbss.stream.focus import Focus
from rtbss.stream.framing import Framing
from rtbss.stream.front_end import carry_over
from rtbss.stream.input_monitor import InputMonitor
from rtbss.stream.report import describe_source, describe_spectra
from rtbss.stream.router import Router
from rtbss.stream.tuning import Tuning
from rtbss.tracking.track import Track
from rtbss.tracking.tracker import Tracker


class Separator:
    """Separates a stream of (samples, `channels`) at `rate` hertz. `Settings` says what the keywords mean.

    The output is `latency` samples behind the input, and depends on the samples alone, never on how they were
    cut into blocks. Set `learning` to False to hold the filters as they are. With `detail`, snapshots carry spectra.
    """

    def __init__(
        self,
        rate: int,
        channels: int,
        *,
        array: ArraySpec | None = None,
        microphones: Sequence[int] | None = None,
        sources: int | None = None,
        max_sources: int = Settings.max_sources,
        latency_ms: float = Settings.latency_ms,
        linear: bool = False,
        images: bool = False,
        dereverb: bool = False,
        playback: Sequence[int] | None = None,
        ignore: Sequence[tuple[float, float]] = (),
        sounds: bool = False,
        focus: str | float | None = None,
        detail: bool = False,
        tuning: Tuning | None = None,
        **slips: Never,
    ) -> None:
        # The keywords are spelt out above so that editors show them, and gathered here by their names.
        given = {name: value for name, value in locals().items() if name in Settings.__dataclass_fields__}
        check_rate(rate)
        if not isinstance(channels, int | np.integer):
            raise InputError(f"the number of channels must be a whole number, not {channels!r}")
        self.rate, self.channels, self.settings = int(rate), channels, (settings := Settings.of(given | slips))
        known = None if array is None else load_array(array)
        self._layout = layout = choose_microphones(known, channels, settings.microphones, settings.playback)
        size = len(layout.microphones)
        if size < 2:
            raise too_few({}, known)
        if (settings.ignore or isinstance(settings.focus, float)) and layout.positions is None:
            raise InputError("directions can be used only when the array's geometry is known; give --array")
        if settings.focus_name:
            raise InputError(f"to focus on {settings.focus_name}, give a model of their voice with --names")
        self._detail, self._tuning = detail, tuning or Tuning()
        self._framing = framing = Framing.choose(self.rate, size, settings.latency_ms)
        self.latency, self.slots, self.learning = framing.latency, settings.outputs, True
        self._monitor = InputMonitor(self.rate, layout, known, not settings.microphones)
        self.tracker = Tracker(size, settings, self._tuning.tracking, framing.latency / self.rate)
        self._router = Router(self.rate, size, settings.slots)
        self._focus = None if settings.focus is None else Focus(settings.focus, self.rate)
        self._raw = np.zeros((size + len(layout.playback), framing.past + framing.segment), np.float32)
        self._clock = 0
        self.reset()

    def reset(self) -> None:
        """Forget every source. Ids go on counting."""
        self.tracker.forget()
        self._chain = Chain(self._framing, self._layout, self.settings, self.tracker, self._tuning, self._detail)
        self._use_microphones(same=False)
        self.snapshot = self._report()

    def process(self, block: np.ndarray) -> np.ndarray:
        """The next len(`block`) samples of each slot: (samples, slots), float32."""
        pieces = self.feed(block)
        return np.concatenate([piece.audio for piece in pieces]) if pieces else np.zeros((0, self.slots), np.float32)

    def feed(self, block: np.ndarray) -> list[Piece]:
        """As `process`, with the sources' ids, the first microphone and the snapshots."""
        block = self._as_floats(block)
        framing, chain, pieces, done = self._framing, self._chain, [], 0
        hop, past = framing.hop, framing.past
        while done < len(block):
            at = self._clock % framing.segment
            stride = hop if chain.working or framing.delay else framing.step if self._stepping else framing.long_hop
            count = min(len(block) - done, stride - at % stride)
            self._monitor.admit(block[done : done + count], self._raw, past + at)
            if hops := (at + count) // hop - at // hop:
                chain.render(self._raw, self._clock - at % hop, hops, self.learning)
            reference = self._raw[chain.rows[0], past + at - self.latency :][:count].copy()
            due = past + at - framing.delay
            audio, reference, images = self._router.process(chain.out, due, count, self._raw, reference)
            start, ids = self._clock - self.latency - self._monitor.lag, self._ids
            self._clock += count
            done += count
            snapshots = self._advance() if self._clock % stride == 0 else ()
            piece = Piece(start, ids, audio, reference, images if self.settings.images else None, snapshots)
            if self._focus:
                piece = self._focus.feed(piece)
                if self._focus.waiting and self._clock % framing.step == 0:
                    self._guess_focus(self._focus)
            pieces.append(piece)
            if snapshots:
                self.snapshot = piece.snapshots[-1]
        return pieces

    def finish(self) -> list[Piece]:
        """No more input will come, so people who are probably one are merged. An empty piece has any last news."""
        self.tracker.settle()
        self._route()
        if not ((snapshot := self._report()).merges or snapshot.warnings):
            return []
        empty = np.zeros((0, self.settings.slots, len(self._layout.microphones)), np.float32)
        start, images = self._clock - self.latency - self._monitor.lag, empty if self.settings.images else None
        piece = Piece(start, self._ids, empty[:, :, 0], empty[:, 0, 0], images, (snapshot,))
        piece = self._focus.feed(piece) if self._focus else piece
        self.snapshot = piece.snapshots[-1]
        return [piece]

    def _as_floats(self, block: np.ndarray) -> np.ndarray:
        block = np.asarray(block)
        if block.ndim != 2 or block.shape[1] != self.channels:
            raise InputError(f"a block must be (samples, {self.channels}), not {block.shape}")
        if block.dtype.kind == "i":
            block = block / -float(np.iinfo(block.dtype).min)
        elif block.dtype.kind != "f":
            raise InputError(f"samples must be floats or signed integers, not {block.dtype}")
        # One array type, so that no block makes a kernel compile again.
        return block if block.dtype == np.float32 and block.flags.carray else np.array(block, np.float32, order="C")

    @property
    def _stepping(self) -> bool:
        """Whether anything is decided at every step of the speech model."""
        return self._chain.busy or bool(self._focus and self._focus.waiting)

    def _guess_focus(self, focus: Focus) -> None:
        tracks, slots = self._chain.learner.tracks, self._slots
        odds = self._chain.closeness(self._clock)
        focus.guess(
            (slots[column], odds[column], track.spoken)
            for column, track in enumerate(tracks)
            if track and column in odds and slots[column] >= 0
        )

    def _advance(self) -> tuple[Snapshot, ...]:
        """Do what is due at this sample. A segment's snapshot comes when its update is done."""
        chain, clock = self._chain, self._clock
        if self._framing.delay:
            chain.smooth(clock, self.learning and self._monitor.usable)
        if clock % self._framing.long_hop == 0:
            self._end_long_hop()
        if chain.busy:
            chain.step(clock, self.learning)
        elif clock % self._framing.segment:
            return ()
        self._route()
        return (self._report(),) if self._report_due and self._judged > 0 and not chain.working else ()

    def _end_long_hop(self) -> None:
        framing, monitor, chain = self._framing, self._monitor, self._chain
        at = (self._clock - 1) % framing.segment + 1
        monitor.watch(self._raw[:, framing.past + at - framing.long_hop : framing.past + at])
        if at == framing.segment or not monitor.settled:  # a dead channel must be known before the first birth
            monitor.inspect(self._raw[:, framing.past : framing.past + at])
        if (monitor.rows, monitor.revision, monitor.geometry_fits) != self._wiring:
            self._use_microphones(same=monitor.revision == self._wiring[1] or monitor.restored)
        learning = self.learning and monitor.usable
        chain.end_long_hop(self._raw, self._clock, learning)
        if not chain.images and any(track.microphone is not None and track.score > 0 for track in self.tracker.tracks):
            chain.images = True
            self._use_microphones(same=True)
        if at == framing.segment:
            chain.end_segment(self._clock, learning)
            self._raw, self._report_due = carry_over(self._raw, framing.past), True

    def _use_microphones(self, same: bool) -> None:
        monitor = self._monitor
        self._wiring = (list(monitor.rows), monitor.revision, monitor.geometry_fits)
        self._chain.use_microphones(list(monitor.rows), self._raw, self._clock, monitor.geometry_fits, same)
        self._route()

    def _route(self) -> None:
        ids = {person.slot: person.id for person in self.tracker.people}
        self._ids = tuple([ids.get(slot, 0) for slot in range(self.settings.slots)])
        chain, candidate = self._chain, self.tracker.candidate
        vacant = -1 if self._framing.delay else self.tracker.vacant_slot

        def slot_of(track: Track | None) -> int:
            if not track or track.ignored:
                return -1
            return track.person.slot if track.person else vacant if track is candidate else -1

        self._slots, own = list(map(slot_of, chain.learner.tracks)), {}
        if chain.images:
            heard = {vacant: candidate} | {person.slot: person.track for person in self.tracker.people}
            rows = {slot: track.microphone for slot, track in heard.items() if track and slot >= 0}
            own = {slot: row for slot, row in rows.items() if row is not None and row in chain.rows}
        self._router.assign([*self._slots, vacant], own, chain.rows if chain.images else None)

    @property
    def _judged(self) -> int:
        """The input sample up to which it is known who spoke. With a long latency, that trails the input."""
        return self._clock - self._clock % self._framing.segment - self._framing.lag

    def _report(self) -> Snapshot:
        chain, framing, learner = self._chain, self._framing, self._chain.learner
        self._report_due = False
        with_slots = [person for person in self.tracker.people if person.slot >= 0]
        own = {slot: self._monitor.numbers[row] for slot, row in self._router.own.items()}
        return Snapshot(
            time=max(self._judged, 0) / self.rate,
            sources=tuple(
                describe_source(person, learner.tracks, learner.model.relevances, own.get(person.slot))
                for person in with_slots
            ),
            microphones=tuple(self._monitor.numbers[row] for row in chain.rows),
            left_out=self._monitor.left_out,
            warnings=self._monitor.take_warnings(),
            detail=describe_spectra(learner, framing, self.settings.slots) if self._detail else None,
            merges=self.tracker.take_merges(),
        )


def warm_up(
    progress: Callable[[float], None] | None = None,
    dereverb: bool = True,
    playback: bool = True,
    latency_ms: float = LATENCY_RANGE_MS[1],
) -> None:
    """Compile or load every kernel of the engine up to `latency_ms`, and those of the front ends that are asked for."""
    progress = progress or (lambda _: None)
    rate, rng = 8000, np.random.default_rng(0)
    # Two bursts of noise that take turns, from opposite sides of a pair of microphones. They need `sounds`.
    ticks = np.arange(2 * rate)
    bursts = rng.normal(size=len(ticks)) * (ticks % (rate // 4) > rate // 8) + 1e-3 * rng.normal(size=len(ticks))
    other = np.where(ticks // (rate // 2) % 2, np.roll(bursts, 2), np.roll(bursts, -2))
    audio = 0.1 * np.column_stack([bursts, other, bursts])
    separators = [Separator(rate, 3, microphones=(1, 2), sounds=True)]
    separators.append(Separator(2 * rate, 3, sounds=True))
    if Framing.choose(rate, 2, latency_ms).delay:
        separators.append(Separator(rate, 3, microphones=(1, 2), sounds=True, latency_ms=latency_ms))
    if dereverb:
        separators.append(Separator(rate, 3, microphones=(1, 2), dereverb=True))
    if playback:
        separators.append(Separator(rate, 3, microphones=(1, 2), playback=(3,)))
    with reporting_compilation(progress):
        for separator in separators:
            separator.process(audio)
    progress(1.0)
