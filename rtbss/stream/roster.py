"""Who holds which slot: arrivals go to their sources, and newcomers get a slot and an id."""

from collections.abc import Iterator

import numpy as np

from rtbss.settings import Settings
from rtbss.spatial.directions import DoaEstimator
from rtbss.stream.framing import Framing
from rtbss.stream.input_monitor import clipped
from rtbss.stream.loudspeaker import Loudspeakers
from rtbss.stream.tuning import Tuning
from rtbss.tracking.birth import Births, Proposal
from rtbss.tracking.detections import EVIDENCE, INFORMATION, PATH, TIME, VOICE, no_detections
from rtbss.tracking.track import Source
from rtbss.tracking.trajectory import Path
from rtbss.tracking.twins import twin

_SPEAKING_SECONDS = 0.75
_POOL_KEPT = 0.75  # the share of its weight that an unconvincing pool takes into the next segment
_VACANT_SECONDS = 1.5  # without an arrival, before a slot may be taken
_BURST_SECONDS = 2.0  # of clipping; if it goes on, a missing talker is worse than a false one
_MOST_UNSEATED = 2  # ignored sources that are modelled all the same, so that the filters cancel them


class Roster:
    """Call `hear` after each long hop, and `follow` after each segment."""

    def __init__(
        self,
        framing: Framing,
        size: int,
        settings: Settings,
        compass: DoaEstimator | None,
        loudspeakers: Loudspeakers | None,
        ids: Iterator[int],
        tuning: Tuning,
    ) -> None:
        self.sources: list[Source] = []
        self._size, self._settings, self._compass, self._ids, self._tuning = size, settings, compass, ids, tuning
        self._loudspeakers = loudspeakers
        self._finder = framing.tdoa_detector(size)
        self._span = framing.long_hop + framing.onset_frame  # what the frames of a long hop cover
        self._last_clean = 0.0
        self._births = Births(size, compass, tuning)
        self._listen(0.0, {})

    def delays(self) -> np.ndarray:
        return np.array([source.path.delays for source in self.sources]).reshape(-1, self._size)

    def _listen(self, now: float, kept: dict[Source, np.ndarray]) -> None:
        """Start a pool of arrivals for each source, about its present place, from what is `kept` of its last."""
        self._listeners = list(self.sources)
        reaches = np.array([source.path.reach(now) for source in self.sources])
        pools = no_detections(self._size, len(self.sources))
        for source, pool in zip(self.sources, pools, strict=True):
            pool[:] = kept.get(source, 0)
        self._known = (self.delays(), reaches, pools)

    def hear(self, samples: np.ndarray, end: int, now: float) -> None:
        """Find the arrivals in the long hop of `samples` that ends at `end`, and admit whoever they reveal."""
        if self._listeners != self.sources:
            self.follow(now)
        strays = self._finder.process(samples, end, now, self._known)
        if len(strays) and not self._misleading(samples[0, end - self._span : end], now):
            speaking = any(now - source.path.last_heard < _SPEAKING_SECONDS for source in self.sources)
            if proposal := self._births.propose(strays, now, self._known[0], speaking):
                if same := twin(proposal, self.sources):
                    self.sources.remove(same)
                    self.admit(Proposal(same.first_heard, proposal.arrival), now, same.id, same.slot)
                else:
                    self.admit(proposal, now)

    def _misleading(self, heard: np.ndarray, now: float) -> bool:
        """Whether a new place may be only the device's own sound, or the distortion of a known source."""
        if not (distorted := clipped(heard)):
            self._last_clean = now
        burst = distorted and now - self._last_clean < _BURST_SECONDS
        return bool((self._loudspeakers and self._loudspeakers.masking) or (self.sources and burst))

    def follow(self, now: float) -> None:
        """Move each source's path to where its arrivals have come from."""
        tuning, kept = self._tuning, {}
        for source, pool in zip(self._listeners, self._known[2], strict=True):
            # After a pause, a clink or a neighbour's reflection must not drag the path away.
            if now - source.path.last_heard < tuning.pause_seconds:
                convincing = pool[EVIDENCE] > tuning.path_evidence
            else:
                convincing = pool[EVIDENCE] > tuning.return_evidence and pool[VOICE] > tuning.return_voice
            if not convincing:
                pool[:TIME] *= _POOL_KEPT
                kept[source] = pool
            elif source in self.sources:
                self._observe(source, pool, now)
        self._listen(now, kept)

    def _observe(self, source: Source, arrival: np.ndarray, now: float) -> None:
        delays, gains = arrival[PATH:].reshape(2, -1)
        source.path.observe(arrival[TIME], delays, gains, arrival[INFORMATION], now)
        if self._compass:
            source.azimuth, source.elevation = self._compass.angles(source.path.delays)
        own = self._loudspeakers is not None and self._loudspeakers.stand_at(source.path.delays)
        source.ignored = own or self._settings.ignores(source.azimuth)
        if not source.id and not source.ignored:
            self._seat(source, now)

    def admit(self, proposal: Proposal, now: float, id: int = 0, slot: int = -1) -> None:
        """Add a source. Without an `id` it takes a free slot, else that of whoever has been silent for longest."""
        source = Source(Path(self._size, self._tuning.gp), proposal.first_heard, now, id, slot)
        self._observe(source, proposal.arrival, now)
        if source.id or source.ignored:
            self.sources.append(source)
        unseated = [other for other in self.sources if not other.id]
        if len(unseated) > _MOST_UNSEATED:
            self.sources.remove(min(unseated, key=lambda other: other.path.last_heard))

    def _seat(self, source: Source, now: float) -> None:
        seated = [other for other in self.sources if other.id]
        if free := set(range(self._settings.slots)) - {other.slot for other in seated}:
            source.id, source.slot = next(self._ids), min(free)
            return
        quietest = min(seated, key=lambda other: other.path.last_heard)
        if now - quietest.path.last_heard < _VACANT_SECONDS:
            return
        if self._settings.sources:
            # With the count fixed, the newcomer is one who has moved: the nearest of those who fell silent.
            silent = [other for other in seated if now - other.path.last_heard >= _VACANT_SECONDS]
            self.hand_over(
                min(silent, key=lambda other: float(np.abs(other.path.delays - source.path.delays).sum())), source
            )
        else:
            self.hand_over(quietest, source)
            source.id = next(self._ids)

    def hand_over(self, old: Source, new: Source) -> None:
        """Retire `old`, and give its id and slot to `new`."""
        new.id, new.slot = old.id, old.slot
        self.sources = [source for source in self.sources if source is not old]
