"""What the engine does with each segment, from arrivals to new filters."""

import math
from collections.abc import Iterator

import numpy as np

from rtbss.settings import Settings
from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator
from rtbss.stream.cacgmm import Mixture
from rtbss.stream.demixer import Demixer
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.stream.history import History
from rtbss.stream.loudspeaker import Loudspeakers
from rtbss.stream.renderer import Renderer
from rtbss.stream.roster import Roster
from rtbss.stream.tuning import Tuning

_PRESENCE_SECONDS = 1.0  # over which a source that has fallen silent loses weight in the filters
_WRONG_GEOMETRY = 0.35  # the misfit of the sources' delays above which the given positions are not believed


class Learner:
    def __init__(
        self,
        framing: Framing,
        size: int,
        positions: np.ndarray | None,
        settings: Settings,
        loudspeakers: Loudspeakers | None,
        ids: Iterator[int],
        tuning: Tuning,
    ) -> None:
        self._framing, self._positions, self._tuning = framing, positions, tuning
        self._compass = None if positions is None else DoaEstimator(positions)
        self.roster = Roster(framing, size, settings, self._compass, loudspeakers, ids, tuning)
        self.mixture = Mixture(framing, History(framing, size, tuning), tuning)
        self._demixer = Demixer(framing, self.mixture, size if settings.images else 1, tuning)
        edges = np.linspace(0, framing.learned_tiles, framing.parts + 1).astype(int).tolist()
        self._bands = list(map(slice, edges, edges[1:]))
        self.steps = 3 * framing.parts + 4 + settings.slots * (size if settings.images else 1)  # at most

    @property
    def behind(self) -> bool:
        """Whether the filters have yet to hear of a birth or a handover."""
        return self.roster.sources != self.mixture.sources

    def update(self, samples: np.ndarray, now: float, learning: bool, renderer: Renderer) -> Iterator[None]:
        """Learn from the segment with which `samples` ends, pausing after each step. Else only see who sounds."""
        mixture = self.mixture
        if learning:
            self.roster.follow(now)
            yield
        mixture.history.hear(samples)
        yield
        if learning and self.behind:
            yield from self._seat()
        if not mixture.sources:
            return
        mixture.begin(now, learning)
        for band in self._bands:
            yield
            mixture.expect(band)
        mixture.weigh(learning)
        weights = self._judge_activity(now)
        if not learning:
            return
        for band in self._bands:
            yield
            mixture.update(band)
            self._demixer.update(band, weights)
        audible = [k for k, source in enumerate(mixture.sources) if source.id and not source.ignored]
        filters = self._demixer.filters
        rows = [(reference, k) for reference in range(filters.shape[1]) for k in audible]
        for row, (reference, k) in enumerate(rows):
            yield
            renderer.stage(filters[:, reference, k], row, len(rows))
        renderer.switch([mixture.sources[k] for k in audible])

    def _seat(self) -> Iterator[None]:
        self._demixer.seat(self.mixture.seat(self.roster.sources))
        spans = self._travel_times()
        for band in self._bands:
            yield
            self.mixture.move(band)
            self.mixture.assume_field(spans, band)

    def _travel_times(self) -> np.ndarray:
        """The seconds that sound takes between each two microphones: given, or else guessed from the sources."""
        delays = self.roster.delays()
        if self._compass and self._positions is not None and min(map(self._compass.misfit, delays)) < _WRONG_GEOMETRY:
            return np.linalg.norm(self._positions[:, None] - self._positions, axis=2) / SPEED_OF_SOUND
        # Each source shows the array from one side. Distances within a set of points keep the coherence valid.
        views = np.sqrt(((delays[:, :, None] - delays[:, None]) ** 2).mean(0))
        return np.sqrt(3 * views**2 + (0.25 * views.max()) ** 2) * (1 - np.eye(len(views)))

    def _judge_activity(self, now: float) -> np.ndarray:
        """Set each source's activity, and return the weight of each class in the filters."""
        mixture, tuning = self.mixture, self._tuning
        peaks, gains = mixture.shares[:FRAMES_PER_SEGMENT].max(0).tolist(), mixture.gains[0].tolist()
        weights = [1.0]
        for k, source in enumerate(mixture.sources, 1):
            source.relevance = gains[k] / sum(gains)
            heard = now - source.path.last_heard < _PRESENCE_SECONDS
            source.activity = peaks[k] ** 4 / (
                peaks[k] ** 4 + (tuning.active_share if heard else tuning.unheard_share) ** 4
            )
            if source.activity > 0.5 or not tuning.ard:
                source.last_active = now
            weights.append(max(tuning.silent_weight, math.exp((source.last_active - now) / _PRESENCE_SECONDS)))
        return np.array(weights, np.float32)
