"""The engine's signal diagram.

    microphones -> front end -+-> renderer: linear filters, speech model --> a row of output for each track
                              |        ^ filters        | variances, who speaks, voices
                              +-> learner <-------------+
                              |        ^ tracks         v
                              +-> detector ---------> tracker

A segment's learning is spread over the hops that follow it, a fixed number of steps in each.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from rtbss.dsp.clipping import clipped
from rtbss.settings import Settings
from rtbss.spatial.arrays import Layout
from rtbss.spatial.directions import DoaEstimator
from rtbss.speech.model import SpeechModel
from rtbss.speech.talker import CLOSE, GENUINE, SPEAKING
from rtbss.stream.framing import Framing
from rtbss.stream.front_end import FrontEnd, carry_over
from rtbss.stream.learner import Learner
from rtbss.stream.loudspeaker import Loudspeakers
from rtbss.stream.smoother import Smoother
from rtbss.stream.tuning import Tuning
from rtbss.tracking.detections import tdoa_distances
from rtbss.tracking.onsets import ALL_SOUNDS, SPEECH_ONSETS
from rtbss.tracking.track import Heard, Track
from rtbss.tracking.tracker import Tracker

_DONE = object()
_WORK_RATE = 6e5  # of `Framing.work` in each second of a hop: about a fifth of a core
_BURST_SECONDS = 2.0  # of clipping; if it goes on, a missing talker is worse than a false one
_FIRST_WORD_SECONDS = 0.6
_SPARE_HOPS = 3  # of a segment, that its update leaves free


class Chain:
    """Each track has a column, and `out` a row for each column and microphone that is written.

    The input's buffer holds `past` samples and then the present segment; `out` holds a hop and the `hold` more.
    """

    def __init__(
        self, framing: Framing, layout: Layout, settings: Settings, tracker: Tracker, tuning: Tuning, detail: bool
    ) -> None:
        self._framing, self._layout, self._settings, self._tuning = framing, layout, settings, tuning
        self._tracker, self._detail = tracker, detail
        segments = (2 * framing.long_frame + framing.lag) // framing.segment + 3
        self.speech = SpeechModel(
            tracker.capacity, segments * framing.segment // framing.step, tuning.weights, tuning.kept_steps
        )
        self._front_end = FrontEnd(framing, layout, settings.dereverb)
        self._learners: list[tuple[list[int], Learner]] = []  # the one with most microphones, and the last
        self._work: deque[Iterator[None]] = deque()
        self._smoothing: Iterator[None] = iter(())
        self.rows: list[int] = []
        self.images = settings.images  # whether every microphone in use is written, from the next change of them on
        self.out = np.zeros((0, 0), np.float32)
        self._last_clean, self._distorted = 0.0, False  # the latter, anywhere in the present segment

    def use_microphones(self, rows: list[int], raw: np.ndarray, clock: int, geometry: bool, same: bool) -> None:
        """Go on with these `rows` of the layout's microphones. If they are the `same` signals, keep what is known."""
        framing, settings, size, now = self._framing, self._settings, len(rows), clock / self._framing.rate
        positions = self._layout.positions[rows] if geometry and self._layout.positions is not None else None
        old_rows, self.rows, references = self.rows, rows, size if self.images else 1
        self._front_end.use_microphones(rows, raw, same and rows == old_rows)
        self._detector = framing.tdoa_detector(size, interest=ALL_SOUNDS if settings.sounds else SPEECH_ONSETS)
        self._loudspeakers = Loudspeakers(framing, size) if self._layout.playback else None
        doa = None if positions is None else DoaEstimator(positions)
        self._tracker.use_microphones(rows, doa, self._loudspeakers.stand_at if self._loudspeakers else None)
        tracks = self._learners[-1][1].tracks if self._learners else []
        self.learner = learner = Learner(
            framing, positions, size, references, settings.linear, self.speech, self._tuning
        )
        # A newcomer's first word is masked, and may be an ignored talker's or the loudspeaker's.
        if not (settings.linear or settings.ignore or self._layout.playback):
            learner.renderer.await_newcomers()
        self._ahead = framing.past + framing.hop + framing.hold
        out = np.zeros((len(learner.tracks) + 1, references, self._ahead + framing.segment), np.float32)
        if old_rows:  # what has been rendered must still go out
            before = self._by_column
            written = old_rows[: before.shape[1]]
            out[:] = before[:, [written.index(row) if row in written else 0 for row in rows[:references]]]
        self.out, self._smoothing = out.reshape(-1, out.shape[2]), iter(())
        self._smoother = (
            Smoother(framing, learner.model, references, settings.linear, self._tuning) if framing.delay else None
        )
        needed = math.ceil(framing.work * references**0.5 / (_WORK_RATE * framing.hop / framing.rate))
        self._hops, self._pace = min(needed, framing.hops - _SPARE_HOPS), learner.steps(1)
        self._work.clear()

        self._learners = self._learners if same else []
        for column, track in enumerate(tracks):
            learner.start(column, track)
        for its_rows, old in self._learners:
            if set(rows) <= set(its_rows):
                kept = [its_rows.index(row) for row in rows]
                for k, (former, track) in enumerate(zip([None, *old.tracks], [None, *tracks], strict=True)):
                    if k == 0 or (track and track is former):
                        learner.model.inherit(old.model, kept, k)
        widest = max(self._learners, key=lambda entry: len(entry[0]), default=None)
        self._learners = [widest, (rows, learner)] if widest and len(widest[0]) > size else [(rows, learner)]
        if any(tracks):
            for column in range(len(tracks)):
                deque(learner.design(column, now), 0)
            # The filters' memory is filled from the past, so that no gap is heard.
            hops, at = framing.hops // 2 * 2, (clock - 1) % framing.segment + 1
            self._render(at - hops * framing.hop, clock - hops * framing.hop, hops, spare := np.zeros_like(self.out), 0)
            self.out[:, framing.past + at :][:, : framing.hop] = spare[:, (hops - 1) * framing.hop : hops * framing.hop]

    def _render(self, at: int, clock: int, hops: int, out: np.ndarray, start: int) -> None:
        framing = self._framing
        end, clock = framing.past + at + framing.hop, clock // framing.hop + 1
        self.learner.renderer.process(self._front_end.samples, end, clock, hops, out, start)

    def render(self, raw: np.ndarray, clock: int, hops: int, learning: bool) -> None:
        """Process the `hops` hops that begin at sample `clock`. Their output goes a hop and the hold later in `out`."""
        framing = self._framing
        at = clock % framing.segment
        self._front_end.process(raw, framing.past + at, hops, learning)
        self._render(at, clock, hops, self.out, self._ahead + at)

    def end_long_hop(self, raw: np.ndarray, clock: int, learning: bool) -> None:
        """Listen for talkers in the long hop that ends at sample `clock`. A newcomer gets filters at once."""
        if not learning:
            return
        framing, tracker, samples = self._framing, self._tracker, self._front_end.samples
        end, now = framing.past + (clock - 1) % framing.segment + 1, clock / framing.rate
        onsets = self.learner.renderer.signals.onsets
        bands = self.speech.presence(clock // framing.step, onsets.shape[1])
        detections = self._detector.find(onsets, bands, now, tracker.gates)
        # Clipping has TDOAs of its own, and so has what the echo canceller leaves.
        if not (len(detections) and clipped(samples[0, end - framing.long_hop - framing.onset_frame : end])):
            self._last_clean = now
        misleading = bool(tracker.tracks) and 0 < now - self._last_clean < _BURST_SECONDS
        self._distorted |= misleading
        if self._loudspeakers and self._front_end.removed is not None:
            self._loudspeakers.hear(self._front_end.removed, samples, raw[len(self._layout.microphones) :], end, now)
            misleading |= self._loudspeakers.masking
        tracker.detect(detections, now, births=not misleading)
        self._give_columns(now)
        self._give_cues()

    def _give_columns(self, now: float) -> None:
        learner, tracks = self.learner, self._tracker.tracks
        for column, track in enumerate(learner.tracks):
            if track and track not in tracks:
                self._start(column, None)
        for track in tracks:
            if track not in learner.tracks and not self._work:  # work in hand may still write to a freed column
                column = learner.tracks.index(None)
                self._start(column, track)
                self._work.append(learner.design(column, now))

    def _start(self, column: int, track: Track | None) -> None:
        self.learner.start(column, track)
        self.speech.start(column)
        self._by_column[column] = 0
        if self._smoother:
            self._smoother.start(column)

    @property
    def _by_column(self) -> np.ndarray:
        return self.out.reshape(len(self.learner.tracks) + 1, -1, self.out.shape[1])

    def _give_cues(self) -> None:
        """Tell the speech model how well each track is learned, its evidence, and how near it is to another."""
        tracks, tdoas, ages = self._tracker.tracks, self._tracker.gates[0], self.learner.model.ages.tolist()
        distances = tdoa_distances(tdoas, tdoas).tolist()
        for column, track in self._columns():
            nearest = min([distance for distance in distances[tracks.index(track)] if distance] + [8])
            self.speech.talkers.cues[column] = (
                math.log1p(min(ages[column + 1], 10)) - 1,
                0.5 * math.log1p(min(track.evidence, 500) / 10) - 1,
                0.5 * math.log1p(max(track.fresh_evidence, 0)),
                math.log(nearest + 0.2) - 1,
            )
            if not track.confirmed or track.fresh_evidence > 0:
                self.speech.talkers.wake(column)

    def _columns(self) -> list[tuple[int, Track]]:
        return [
            (column, track)
            for column, track in enumerate(self.learner.tracks)
            if track in self._tracker.tracks and track
        ]

    def end_segment(self, clock: int, learning: bool) -> None:
        """Tell the tracker what was heard in the segment that ends at sample `clock`, and begin to learn from it."""
        framing, tracker, samples, now = (
            self._framing,
            self._tracker,
            self._front_end.samples,
            clock / self._framing.rate,
        )
        self._front_end.end_segment()
        self.out = carry_over(self.out, self._ahead)
        columns = dict(self._columns())
        recalled = self.speech.recall(
            list(columns), (clock - framing.lag) // framing.step, framing.segment // framing.step
        )
        heard = {track: Heard(*parts) for track, *parts in zip(columns.values(), *recalled, strict=True)}
        for column, track in columns.items():
            if track.kind == "sound":  # the speech model is deaf to it, so ARD says whether it sounds
                sounding = self.learner.model.relevances[column + 1] / (2 * self._tuning.active_share)
                heard[track].speaking[:] = max(min(sounding, 1), track.fresh_evidence > 0)
        tracker.judge_activity(heard, now)
        if learning:
            tracker.identify(heard)
            tracker.follow(now)
            self._give_columns(now)
        # Neither digital silence nor a burst of clipping says anything about the room.
        learning = learning and not self._distorted and bool(samples[0, framing.past :].any())
        self._distorted = False
        self._pace = self.learner.steps(len(tracker.tracks) + 1) // self._hops + 1
        if learning or self._detail:
            rest = [None] * (self._pace if self._hops > 1 else 0)  # the hop that ends a segment has enough to do
            self._work.append(
                itertools.chain(rest, self.learner.update(samples, self.out, clock, learning, self._detail))
            )

    @property
    def working(self) -> bool:
        return bool(self._work)

    @property
    def busy(self) -> bool:
        """Whether `step` has something to do after the next hop."""
        return bool(self._work) or not all(track.person or track.ignored for track in self._tracker.tracks)

    def step(self, clock: int, learning: bool) -> None:
        """Do one hop's share of the learning, and let the tracker hear the latest verdicts on tracks with no person."""
        framing = self._framing
        for _ in range(self._pace):
            if not self._work:
                break
            if next(self._work[0], _DONE) is _DONE:
                self._work.popleft()
        if learning and clock % framing.step == 0:
            odds = self._verdicts(clock)
            for column, track in self._columns():
                if track.person is None and self.learner.renderer.is_on(column):
                    speaking = float(expit(odds[column, SPEAKING]))
                    self._tracker.confirm(track, float(odds[column, GENUINE]), speaking, clock / framing.rate)
                    if track.person:
                        self._welcome(column, clock)

    def _verdicts(self, clock: int) -> np.ndarray:
        """The speech model's latest, (columns, VERDICTS)."""
        odds = self.speech.log.odds
        return odds[((clock - self._framing.lag) // self._framing.step - 1) % len(odds)]

    def closeness(self, clock: int) -> dict[int, float]:
        """The latest log odds of being close, for each column whose talker sounds."""
        odds = self._verdicts(clock)[:, CLOSE].tolist()
        return {
            column: odds[column]
            for column, track in self._columns()
            if track.kind == "speech" and self.learner.renderer.is_on(column) and self.speech.talkers.awake[column]
        }

    def _welcome(self, column: int, clock: int) -> None:
        """A track has got a person. Whatever of a newcomer's first word has not gone out yet is theirs."""
        self.learner.model.forget_young()
        first = self._framing.past + clock % self._framing.segment - round(_FIRST_WORD_SECONDS * self._framing.rate)
        rows = self._by_column[:, :, max(first, 0) :]
        rows[column] += rows[-1]
        rows[-1] = 0

    def smooth(self, clock: int, learning: bool) -> None:
        """Do one hop's share of the smoother's work, if there is a smoother."""
        if smoother := self._smoother:
            framing = self._framing
            if clock % framing.smoothing_hop == 0:
                end, now = framing.past + (clock - 1) % framing.segment + 1, clock / framing.rate
                given = (self._front_end.samples, self.out, end, self.learner.tracks, now, learning)
                self._smoothing = smoother.advance(*given)
            deque(itertools.islice(self._smoothing, smoother.steps * framing.hop // framing.smoothing_hop + 1), 0)
