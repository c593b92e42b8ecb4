"""The odds that two people are one: by where the younger began, how the two take turns, and their voices."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from rtbss.speech.bands import STEP_SECONDS
from rtbss.tracking.constants import Constants
from rtbss.tracking.detections import LEAST_WIDTH, RELATIVE_WIDTH
from rtbss.tracking.track import Heard, Person, Track


def _walking(track: Track, constants: Constants) -> float:
    """The probability that its person walks about."""
    return track.trajectory.pace**2 / (track.trajectory.pace**2 + constants.walking_pace**2)


def motion_odds(old: Track, new: Track, vacated: bool, constants: Constants) -> tuple[float, float]:
    """The log odds that `new` is the person of `old`, rather than a stranger, who may be anywhere on a half circle.

    If `old` has `vacated` its place, having been retired, a track just there is most likely its person come back.
    Also returns the likelihood ratio for `old` having been misplaced, which only a track born just before can be.
    """
    before, after = old.trajectory, new.trajectory
    unit = max(before.unit, after.unit)
    angle = math.dist(before.tdoa, after.tdoa) / math.sqrt(len(after.tdoa)) / unit

    def density(scale: float) -> float:
        """Of a half Cauchy distribution, over the stranger's 1 / pi."""
        return 2 / scale / (1 + (angle / scale) ** 2)

    reach = RELATIVE_WIDTH + 2 * before.pace * min(max(new.born - old.last_active, 0), 5)
    width = max(LEAST_WIDTH / unit, RELATIVE_WIDTH)
    stayed = vacated * constants.staying_factor * math.exp(-((angle / width) ** 2)) / width
    moved = math.exp(-constants.stranger_odds) * density(constants.shift_angle)
    moved += _walking(old, constants) * math.exp(constants.walker_odds) * density(reach)
    at_once = not vacated and new.born - old.born < constants.cluster_seconds
    return math.log(stayed + moved), at_once * density(constants.shift_angle)


@dataclass
class Pair:
    """What is known of an `older` person and a `younger` one."""

    older: Person
    younger: Person
    motion: float
    misplaced: float = 0.0
    unanswered: float = 0.0  # seconds for which the younger has spoken since the older's last turn
    answered: float = 0.0  # seconds of the older's speech towards that turn
    returns: int = 0  # turns of the older that followed one of the younger
    together: float = 0.0  # seconds for which both spoke
    alike: float = 0.0  # those seconds, times the correlation of the two outputs

    def __post_init__(self) -> None:
        self._doubted = self.older.track  # the one that may be `misplaced`, or a reflection

    def hear(self, older: Heard | None, younger: Heard | None, constants: Constants) -> None:
        """Take a segment. Someone who was silent in it is None."""
        first, second = (np.zeros(1, bool) if heard is None else heard.speaks for heard in (older, younger))
        both = np.count_nonzero(first & second)
        if both and older and younger:
            self.together += both * STEP_SECONDS
            self.alike += both * STEP_SECONDS * _correlation(older.powers, younger.powers)
        self.unanswered += (np.count_nonzero(second) - both) * STEP_SECONDS
        self.answered += (np.count_nonzero(first) - both) * STEP_SECONDS * (self.unanswered > constants.turn_seconds)
        if self.answered > constants.turn_seconds:
            self.returns, self.unanswered, self.answered = self.returns + 1, 0.0, 0.0

    def absorb(self, other: Pair) -> None:
        """Take over what `other` knew: one of its two has been merged into one of these."""
        self.motion, self.returns = max(self.motion, other.motion), max(self.returns, other.returns)
        self.unanswered = min(self.unanswered, other.unanswered)
        self.together, self.alike = self.together + other.together, self.alike + other.alike

    def odds(self, constants: Constants) -> float:
        """The log odds that they are one: a sum over four kinds of evidence, which are taken to be independent."""
        if self.older.track.kind != self.younger.track.kind:
            return -math.inf
        most = constants.most_voice_odds
        voices = most * math.tanh(self.older.voice.odds(self.younger.voice) / most)
        return self._by_motion(constants) + self._by_turns(constants) + self._by_overlap(constants) + voices

    def _by_motion(self, constants: Constants) -> float:
        """Either the older came to where the younger began, or their track was never in the right place."""
        # That the younger walks may only have shown since. Then they may well have come from the older's place.
        came = self.motion + _walking(self.younger.track, constants) * max(constants.walked_odds - self.motion, 0)
        # A track that goes on getting detections was not misplaced.
        doubt = math.exp(constants.walker_odds - self._doubted.evidence / constants.placing_evidence)
        return math.log(math.exp(came) + doubt * self.misplaced)

    def _by_turns(self, constants: Constants) -> float:
        """Two people answer each other; someone who has moved never speaks from the old place again."""
        # One who has hardly been heard alone may be a reflection that came before its talker, and is not long awaited.
        known = max(2 * self.older.voice.seconds, self._doubted.spoken - constants.turn_seconds)
        patience = min(constants.patience_seconds, 0.1 + known)
        return math.log1p(self.unanswered / patience) - constants.return_odds * self.returns

    def _by_overlap(self, constants: Constants) -> float:
        """Two outputs that sound at once are alike if one is a reflection of the other."""
        # Neighbours leak into each other, but each is soon heard alone, which a reflection never is.
        alone = 1 - math.exp(-min(self.older.voice.seconds, self.younger.voice.seconds) / constants.alone_seconds)
        level = constants.double_level + alone * (constants.leak_level - constants.double_level)
        unlike = min(self.alike - constants.double_level * self.together, 0)
        shadow = 0.0 if alone else min(self.together / constants.shadow_seconds, constants.most_shadow_odds)
        return constants.double_odds * (unlike + max(self.alike - level * self.together, 0)) + shadow


def notice_rotation(pairs: list[Pair], constants: Constants) -> None:
    """If two people have moved at once, through one angle, it was the array that turned."""
    moves = [
        ((pair.younger.track.azimuth - pair.older.track.azimuth + 180) % 360 - 180, pair)
        for pair in pairs
        if pair.younger.track.azimuth is not None and pair.older.track.azimuth is not None
        if abs(pair.younger.born - pair.older.track.trajectory.last_heard) < constants.rotation_seconds
        if pair.younger.born - pair.older.born > 2 * constants.rotation_seconds
        and pair.unanswered > constants.turn_seconds
        if not pair.returns
    ]
    moves.sort(key=lambda move: abs(move[0]))  # talkers who face each other fit two angles; take the smaller
    for (angle, one), (other_angle, other) in itertools.combinations(moves, 2):
        if (
            abs(angle - other_angle) < constants.rotation_degrees
            and len({one.older, one.younger, other.older, other.younger}) == 4
        ):
            one.motion = other.motion = constants.merge_odds + 1
            return


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """How far the band powers (steps, bands) of two outputs rise and fall together."""
    a, b = (np.sqrt(np.sqrt(powers)) for powers in (first, second))
    a, b = (a - a.mean(0)).ravel(), (b - b.mean(0)).ravel()
    return float(a @ b) / (math.sqrt(float(a @ a) * float(b @ b)) + 1e-30)
