"""The tracker: detections and the speech model's verdicts in; tracks, people, ids and slots out."""

import itertools
from collections.abc import Callable, Mapping

import numpy as np

from rtbss.settings import Settings
from rtbss.spatial.directions import DoaEstimator
from rtbss.spatial.proximity import FAINT_DB
from rtbss.speech.bands import STEP_SECONDS
from rtbss.tracking.birth import Births
from rtbss.tracking.constants import Constants
from rtbss.tracking.detections import (
    EVIDENCE,
    INFORMATION,
    SPEECH,
    TDOA,
    TIME,
    associate,
    no_detections,
    tdoa_distances,
    tdoas_of,
)
from rtbss.tracking.reidentify import Pair, motion_odds, notice_rotation
from rtbss.tracking.track import Heard, Person, Track
from rtbss.tracking.trajectory import Trajectory

_CLUSTER_KEPT = 0.75  # the share of its weight that an unconvincing cluster takes into the next segment
_SOUNDING_STEPS = 3  # in a segment, for a track to be active in it
_CLOSENESS_SECONDS = 0.6  # of speech


class Tracker:
    """It alone writes ids and slots, and it outlives any change of microphones.

    Call `detect` after each long hop, `confirm` at each step for each track with no person, and `follow`
    and `identify` after each segment. The audio goes out `lag` seconds later, and needs its track and slot till then.
    """

    def __init__(self, microphones: int, settings: Settings, constants: Constants, lag: float = 0.0) -> None:
        self._settings, self._constants, self._lag = settings, constants, lag
        self._microphones, self._ids = microphones, itertools.count(1)
        self.capacity = settings.slots + constants.spare_tracks  # the most tracks
        self._rows: list[int] = list(range(microphones))
        self._doa: DoaEstimator | None = None
        self.forget()

    def forget(self) -> None:
        """Start afresh. Ids go on counting."""
        self.tracks: list[Track] = []
        self.people: list[Person] = []
        self._pairs: list[Pair] = []
        self._merges: list[tuple[int, int]] = []
        self.use_microphones(self._rows, self._doa)

    def use_microphones(
        self,
        rows: list[int],
        doa: DoaEstimator | None,
        is_loudspeaker: Callable[[np.ndarray], bool | None] | None = None,
    ) -> None:
        """From now on, detections have a delay and a gain for each of these `rows`.

        `is_loudspeaker` says whether the device's own sound has a TDOA, or None while it cannot tell.
        """
        for track in {*self.tracks, *(person.track for person in self.people)}:
            old = track.trajectory
            present = np.array([old.tdoa, old.gains])
            track.mixing[:, self._rows] = present + track.mixing[:, self._rows].mean(1, keepdims=True)
            tdoa, gains = track.mixing[:, rows] - track.mixing[:, rows].mean(1, keepdims=True)
            track.trajectory = Trajectory(tdoa, gains, self._constants.gp)
            track.trajectory.last_heard, track.trajectory.pace = old.last_heard, old.pace
        self._rows, self._doa, self._is_loudspeaker = rows, doa, is_loudspeaker
        self._births = Births(len(rows), doa, self._settings.sounds, self._constants)
        self._clusters: dict[Track, np.ndarray] = {}
        self._gate(0.0)

    def _gate(self, now: float) -> None:
        """Set `gates`: each track's TDOA and gate. Its detections gather in a cluster until `follow` takes them."""
        size, clusters = len(self._rows), no_detections(len(self._rows), len(self.tracks))
        for track, cluster in zip(self.tracks, clusters, strict=True):
            cluster[:] = self._clusters.get(track, 0)
        self._gathered, self._clusters = clusters, dict(zip(self.tracks, clusters, strict=True))
        gates = [min(track.trajectory.gate(now), self._constants.widest_gate) for track in self.tracks]
        self.gates = np.array([track.trajectory.tdoa for track in self.tracks]).reshape(-1, size), np.array(gates)

    def detect(self, detections: np.ndarray, now: float, births: bool = True) -> None:
        """Use up `detections` on their tracks. If `births` are allowed, the others may start a tentative one."""
        before = self._gathered[:, EVIDENCE].tolist()
        unassociated = detections[: associate(detections, *self.gates, self._gathered)]
        for track, old, new in zip(self.tracks, before, self._gathered[:, EVIDENCE].tolist(), strict=True):
            track.fresh_evidence, track.evidence = new - old, track.evidence + new - old
        self._keep_up(now)
        if not (births and len(unassociated)):
            return
        cluster = self._births.propose(unassociated, now, self.gates[0])
        if cluster is None:
            return
        if len(self.tracks) >= self.capacity:  # the longest silent of those that no person needs makes room
            spare = [track for track in self.tracks if not track.person or track.person.track is not track]
            self.tracks.remove(min(spare, key=lambda track: track.trajectory.last_heard))
        tdoa, gains = cluster[TDOA:].reshape(2, -1)
        track = Track(
            Trajectory(tdoa, gains, self._constants.gp), now, last_active=now, mixing=np.zeros((2, self._microphones))
        )
        track.evidence = track.fresh_evidence = cluster[EVIDENCE]
        self._observe(track, cluster, now)
        self.tracks.append(track)
        self._gate(now)
        if self._settings.sounds and cluster[SPEECH] < self._constants.sound_share * cluster[EVIDENCE]:
            track.kind = "sound"
            self.confirm(track, np.inf, 1, now)

    def _keep_up(self, now: float) -> None:
        """A walker would leave their gate within a segment, so a track that has fallen behind is moved at once."""
        behind = tdoa_distances(tdoas_of(self._gathered), self.gates[0]).diagonal() > self._constants.hurry_width
        if any([self._take_cluster(track, now) for track in itertools.compress(self.tracks, behind.tolist())]):
            self._gate(now)

    def _take_cluster(self, track: Track, now: float) -> bool:
        constants, cluster = self._constants, self._clusters[track]
        paused = now - track.trajectory.last_heard > constants.pause_seconds
        if convincing := cluster[EVIDENCE] > (constants.return_evidence if paused else constants.follow_evidence):
            self._observe(track, cluster, now)
            cluster[:] = 0
        return convincing

    def _observe(self, track: Track, cluster: np.ndarray, now: float) -> None:
        measured, gains = cluster[TDOA:].reshape(2, -1)
        track.trajectory.observe(cluster[TIME], measured, gains, cluster[INFORMATION], now)
        tdoa = track.trajectory.tdoa
        track.azimuth, track.elevation = self._doa.angles(tdoa) if self._doa else (None, None)
        if self._is_loudspeaker and (verdict := self._is_loudspeaker(tdoa)) is not None:
            track.loudspeaker = verdict
        track.ignored = track.loudspeaker or self._settings.ignores(track.azimuth)
        if not track.confirmed:
            constants, gains, nearest = self._constants, track.trajectory.gains, int(tdoa.argmin())
            sooner, louder = np.sort(tdoa)[1] - tdoa[nearest], gains[nearest] - gains[0]
            far = sooner > constants.nearer_seconds and louder > FAINT_DB
            track.microphone = self._rows[nearest] if far else None

    def follow(self, now: float) -> None:
        """Move each track to where its detections have come from, and retire those that have come to nothing."""
        constants = self._constants
        for track, cluster in list(self._clusters.items()):
            self._take_cluster(track, now)
            cluster[:TIME] *= _CLUSTER_KEPT
            idle = now - track.trajectory.last_heard > max(constants.tentative_seconds, self._lag)
            rising = track.score > 0 and track.activity > constants.rising_activity
            if not track.confirmed and idle and not rising:
                self._births.mark_clutter(track.trajectory.tdoa, now)
                self.tracks.remove(track)
            elif track.superseded > constants.superseded_seconds and idle:
                self.tracks.remove(track)
        self._gate(now)

    def confirm(self, track: Track, odds: float, speaking: float, now: float) -> None:
        """Take the log `odds` that a track with no person is a talker of its own, and the probability that it is
        `speaking`. If that is enough, it gets a person."""
        constants, count = self._constants, self._settings.sources
        expected = count is not None and len(self.people) < count and odds != 0  # 0: there is no verdict yet
        # Odds that stay even for long say more than any one of them, so they are summed too, as in a CUSUM test.
        # In silence a good verdict merely lingers, and is nothing new.
        rise = (odds + constants.even_odds) * STEP_SECONDS / constants.verdict_seconds
        track.score = max(track.score + min(rise, rise * speaking), 0)
        track.confirmed |= odds + track.score > (0 if expected else self._births.needed_odds(now))
        if not track.confirmed or track.ignored or track not in self.tracks:
            return
        newcomer = Person(0, track, track.born)
        pairs = [Pair(old, newcomer, *motion_odds(old.track, track, old.slot < 0, constants)) for old in self.people]
        best = max(pairs, key=lambda pair: pair.odds(constants), default=None)
        person = best.older if best and best.odds(constants) > constants.merge_odds else newcomer
        if person is newcomer and best and count is not None and len(self.people) >= count:
            # There are no more people, so two are one. Seldom is it two who have already been told apart.
            if self._merge_best(self._pairs, max(best.odds(constants), 0)):
                pairs = [pair for pair in pairs if pair.older in self.people]
            else:
                person = best.older
        if person.slot < 0 and not self._give_slot(person, now):
            return
        if person is newcomer:
            person.id = next(self._ids)
            self.people.append(person)
            self._pairs += pairs
            if len(self.people) > constants.remembered_people + self._settings.slots:
                self._drop(min((old for old in self.people if old.slot < 0), key=lambda old: old.track.last_active))
        track.person, person.track = person, track

    @property
    def vacant_slot(self) -> int:
        """The slot that the next newcomer will get, or -1. Their first word goes out on it before they have an id."""
        return min(set(range(self._settings.slots)) - {person.slot for person in self.people}, default=-1)

    @property
    def candidate(self) -> Track | None:
        """The tentative track that is nearest to being confirmed, if any is on its way."""
        rising = [track for track in self.tracks if not track.confirmed and track.score > 0]
        return max(rising, key=lambda track: track.score, default=None)

    def _give_slot(self, person: Person, now: float) -> bool:
        """Give a free slot, or else that of whoever has been silent for longest, who is then only remembered."""
        if (vacant := self.vacant_slot) >= 0:
            person.slot = vacant
            return True
        with_slots = [other for other in self.people if other.slot >= 0]
        quietest = min(with_slots, key=lambda other: other.track.last_active)
        if now - quietest.track.last_active < max(self._constants.vacant_seconds, self._lag):
            return False
        person.slot, quietest.slot = quietest.slot, -1
        self.tracks = [track for track in self.tracks if track.person is not quietest]
        self._gate(now)
        return True

    def judge_activity(self, heard: Mapping[Track, Heard], now: float) -> None:
        """Take what the speech model made of each track in the last segment."""
        for track, own in heard.items():
            track.activity = float(np.sort(own.speaking)[-_SOUNDING_STEPS])
            if track.active:
                seconds = float(own.speaking.sum()) * STEP_SECONDS
                track.spoken += seconds
                step = seconds / min(_CLOSENESS_SECONDS, track.spoken)
                track.closeness += step * (float(own.speaking @ own.close) * STEP_SECONDS / seconds - track.closeness)
                track.last_active, track.superseded = now, 0.0

    def identify(self, heard: Mapping[Track, Heard]) -> None:
        """Learn the voices of those who spoke in the last segment, and merge two people if they are one."""
        spoke: dict[Person, Heard] = {}
        for track, own in sorted(heard.items(), key=lambda item: item[0].activity):
            if (person := track.person) and track.active:
                if other := spoke.get(person):
                    own = Heard(np.maximum(own.speaking, other.speaking), own.close, own.powers + other.powers)
                spoke[person], person.track = own, track
        levels = {person: own.powers.sum(1) for person, own in spoke.items()}
        clear = self._constants.clear_share * sum(levels.values())
        for person, own in spoke.items():
            person.hear(own.powers, own.speaks & (levels[person] > clear))
        for track in self.tracks:
            if track.person in spoke and not track.active:
                track.superseded += len(spoke[track.person].speaking) * STEP_SECONDS
        touched = [pair for pair in self._pairs if pair.older in spoke or pair.younger in spoke]
        for pair in touched:
            pair.hear(spoke.get(pair.older), spoke.get(pair.younger), self._constants)
        notice_rotation(touched, self._constants)
        if not self._settings.sources:  # with the count given, a merge waits until someone else needs the place
            self._merge_best(touched, self._constants.merge_odds)

    def settle(self) -> None:
        """At the end of a recording no more evidence will come: merge all who are likely to be one."""
        while not self._settings.sources and self._merge_best(self._pairs, self._constants.final_odds):
            pass

    def _merge_best(self, pairs: list[Pair], least: float) -> bool:
        constants = self._constants
        odds, number = max(((pair.odds(constants), number) for number, pair in enumerate(pairs)), default=(least, 0))
        if odds > least:
            self._merge(pairs[number])
        return odds > least

    def _merge(self, merged: Pair) -> None:
        older, younger = merged.older, merged.younger
        older.voice += younger.voice
        older.track = max(older.track, younger.track, key=lambda track: (track in self.tracks, track.last_active))
        older.slot = older.slot if older.slot >= 0 else younger.slot
        for track in self.tracks:
            track.person = older if track.person is younger else track.person
        kept = {frozenset((pair.older, pair.younger)): pair for pair in self._pairs}
        for third in self.people:
            if third not in (older, younger):
                kept[frozenset((older, third))].absorb(kept[frozenset((younger, third))])
        self._drop(younger)
        self._merges.append((younger.id, older.id))

    def _drop(self, person: Person) -> None:
        self.people.remove(person)
        self._pairs = [pair for pair in self._pairs if person not in (pair.older, pair.younger)]

    def take_merges(self) -> tuple[tuple[int, int], ...]:
        """(id, into), since the last call."""
        merges, self._merges = tuple(self._merges), []
        return merges
