"""What the engine does with each segment: from the tracks to their spatial model, and from that to new filters."""

import math
from collections.abc import Iterator

import numpy as np

from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator
from rtbss.speech.model import SpeechModel
from rtbss.stream.framing import Framing
from rtbss.stream.renderer import LINEAR, MASKED, Renderer
from rtbss.stream.spatial_model import SpatialModel
from rtbss.stream.tuning import Tuning
from rtbss.stream.wiener import FilterDesigner
from rtbss.tracking.track import Track

_PRESENCE_SECONDS = 4.5  # over which a source that has fallen silent loses weight in the filters
_SOUNDING_SECONDS = 0.5  # after the last sign of a source, for which it is still one of the model's classes
_WRONG_GEOMETRY = 0.35  # the misfit of the sources' TDOAs above which the given positions are not believed
_UNSEEN = 0.15  # of an array's length: how far it may reach in directions from which nobody has spoken
_IDLE_SEGMENTS = 8  # between new filters for a silent track


class Learner:
    """`tracks` has the track in each column, or None. The generators yield once for each step of their work."""

    def __init__(
        self,
        framing: Framing,
        positions: np.ndarray | None,
        size: int,
        references: int,
        linear: bool,
        speech: SpeechModel,
        tuning: Tuning,
    ) -> None:
        self._positions, self._references, self._linear, self._tuning = positions, references, linear, tuning
        self._framing = framing
        self._doa = None if positions is None else DoaEstimator(positions)
        self.model = SpatialModel(framing, size, speech, tuning)
        self.renderer = Renderer(framing, size, references, speech, tuning.kept_steps * framing.step // framing.hop)
        self._designer = FilterDesigner(framing, self.model, references, tuning)
        self.tracks: list[Track | None] = [None] * len(speech.talkers.awake)
        self._segments, self.learned = 0, False  # how many were learned from, and whether the last was
        self._points = np.zeros((size, 3))
        self._assume_field()

    def steps(self, talkers: int) -> int:
        """How often `update` pauses at most, while so many sound."""
        return (2 + 3 * talkers) * len(self.model.bands) + talkers * self._references * self._framing.parts + 3

    def start(self, column: int, track: Track | None) -> None:
        """Give `column` to a new track, or to none. It is silent until `design` has run."""
        self.tracks[column] = track
        self.renderer.switch_off(column)
        self.model.stop(column + 1)
        if track:
            self._assume_field()
            self.model.start(column + 1, track)
            self._designer.start(column)

    def _assume_field(self) -> None:
        """Diffuse sound is as coherent as the microphones' positions make it: given, or else guessed."""
        tdoas = np.array([track.trajectory.tdoa for track in self.tracks if track])
        doa, positions = self._doa, self._positions
        if doa and positions is not None and min(map(doa.misfit, tdoas), default=0) < _WRONG_GEOMETRY:
            points, doubt = positions / SPEED_OF_SOUND, 0.0
        elif len(tdoas):
            # Each source shows the array from one side. Only three dimensions of that may be kept.
            sides, extents, _ = np.linalg.svd(tdoas.T * np.sqrt(3 / len(tdoas)), full_matrices=False)
            points = (sides * extents)[:, :3]
            doubt = _UNSEEN * np.ptp(points[:, 0])
        else:
            return
        if not np.array_equal(points, self._points) or self._segments < 2 * _IDLE_SEGMENTS:
            self._points = points
            self.model.assume_field(points, doubt)

    def update(
        self, samples: np.ndarray, outputs: np.ndarray, clock: int, learning: bool, every_bin: bool
    ) -> Iterator[None]:
        """Learn from the segment with which `samples` ends, at sample `clock`. Unless `learning`, only find masks.

        `outputs` is the chain's buffer for the segment after it.
        """
        framing, now = self._framing, clock / self._framing.rate
        tracks = {column + 1: track for column, track in enumerate(self.tracks) if track}
        sounding = {k: track for k, track in tracks.items() if self._silence(track, now) < _SOUNDING_SECONDS}
        # Once all is settled, every other segment teaches as much as all of them would.
        settled = self.model.is_settled(sounding, now)
        learning = self.learned = learning and not (settled and self.learned)
        if learning or every_bin:
            self.model.history.hear(samples, clock, keep=learning)
            yield from self.model.infer(sounding, now, settled, every_bin)
        if learning:
            self._segments += 1
            yield from self.model.learn(outputs[:: self._references], framing.past + framing.first_latency)
            for k in tracks:
                period = 2 if self.model.is_settled({k: tracks[k]}, now) else 1
                if (self._segments + k) % (period if k in sounding else _IDLE_SEGMENTS) == 0:
                    yield from self.design(k - 1, now)

    def _silence(self, track: Track, now: float) -> float:
        """Seconds since there was any sign of it."""
        return min(now - track.last_active, now - track.trajectory.last_heard) if track.confirmed else 0.0

    def design(self, column: int, now: float) -> Iterator[None]:
        """New filters for one column."""
        if (track := self.tracks[column]) is None:
            return
        least = self._tuning.silent_weight
        others = [max(least, math.exp(-self._silence(t, now) / _PRESENCE_SECONDS)) if t else 0 for t in self.tracks]
        weights = np.array([1, *others], np.float32)
        for band in self._designer.stale_bands(column):
            yield
            self._designer.solve(column, band, weights)
        for reference in range(self._references):
            yield from [None] * self._framing.parts
            self._designer.realise(column, reference, self.renderer.signals.taps[column])
        mode = LINEAR if self._linear or track.kind == "sound" else MASKED
        self.renderer.switch_on(column, track.trajectory.tdoa, mode)
