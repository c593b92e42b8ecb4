"""The odds that two people are one: by where the younger began, how the two take turns, and their voices."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from rtbss.speech.bands import STEP_SECONDS
from rtbss.tracking.constants import Constants
from rtbss.tracking.detections import LEAST_WIDTH, RELATIVE_WIDTH
from rtbss.tracking.track import Heard, Person, Track

_TURN_SECONDS = 0.5  # of speech that make a turn
_ALONE_SECONDS = 0.15  # of speech clear of others, that show a source to be no double
_WALKING = 0.05  # the pace, in radians a second, at which someone is as likely to walk as to sit
_STAYING = 30.0  # how much likelier a person is to be in their seat than to have left it


def _walking(track: Track) -> float:
    """The probability that its person walks about."""
    return track.trajectory.pace**2 / (track.trajectory.pace**2 + _WALKING**2)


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
    stayed = vacated * _STAYING * math.exp(-((angle / width) ** 2)) / width
    moved = math.exp(-constants.stranger_odds) * density(constants.shift_angle)
    moved += _walking(old) * math.exp(constants.walker_odds) * density(reach)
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

    def hear(self, older: Heard | None, younger: Heard | None) -> None:
        """Take a segment. Someone who was silent in it is None."""
        first, second = (np.zeros(1, bool) if heard is None else heard.speaking > 0.5 for heard in (older, younger))
        both = np.count_nonzero(first & second)
        if both and older and younger:
            self.together += both * STEP_SECONDS
            self.alike += both * STEP_SECONDS * _correlation(older.powers, younger.powers)
        self.unanswered += (np.count_nonzero(second) - both) * STEP_SECONDS
        self.answered += (np.count_nonzero(first) - both) * STEP_SECONDS * (self.unanswered > _TURN_SECONDS)
        if self.answered > _TURN_SECONDS:
            self.returns, self.unanswered, self.answered = self.returns + 1, 0.0, 0.0

    def absorb(self, other: "Pair") -> None:
        """Take over what `other` knew: one of its two has been merged into one of these."""
        self.motion, self.returns = max(self.motion, other.motion), max(self.returns, other.returns)
        self.unanswered = min(self.unanswered, other.unanswered)
        self.together, self.alike = self.together + other.together, self.alike + other.alike

    def odds(self, constants: Constants) -> float:
        """The log odds that they are one."""
        if self.older.track.kind != self.younger.track.kind:
            return -math.inf
        # One who has hardly been heard alone may be a reflection that came before its talker, and is not long awaited.
        known = max(2 * self.older.voice.seconds, self._doubted.spoken - _TURN_SECONDS)
        patience = min(constants.patience_seconds, 0.1 + known)
        turns = math.log1p(self.unanswered / patience) - constants.return_odds * self.returns
        # Neighbours leak into each other, but each is soon heard alone, which a reflection never is.
        alone = 1 - math.exp(-min(self.older.voice.seconds, self.younger.voice.seconds) / _ALONE_SECONDS)
        level = constants.double_level + alone * (constants.leak_level - constants.double_level)
        unlike = min(self.alike - constants.double_level * self.together, 0)
        double = constants.double_odds * (unlike + max(self.alike - level * self.together, 0))
        # That the younger walks may only have shown since. Then they may well have come from the older's place.
        motion = self.motion + _walking(self.younger.track) * max(constants.walked_odds - self.motion, 0)
        # A track that goes on getting detections was not misplaced.
        doubt = math.exp(constants.walker_odds - self._doubted.evidence / constants.placing_evidence)
        motion = math.log(math.exp(motion) + doubt * self.misplaced)
        most = constants.most_voice_odds
        return motion + turns + double + most * math.tanh(self.older.voice.odds(self.younger.voice) / most)


def notice_turn(pairs: list[Pair], constants: Constants) -> None:
    """If two people have moved at once, through one angle, it was the array that turned."""
    moves = [
        ((pair.younger.track.azimuth - pair.older.track.azimuth + 180) % 360 - 180, pair)
        for pair in pairs
        if pair.younger.track.azimuth is not None and pair.older.track.azimuth is not None
        if abs(pair.younger.born - pair.older.track.trajectory.last_heard) < constants.turn_seconds
        if pair.younger.born - pair.older.born > 2 * constants.turn_seconds and pair.unanswered > _TURN_SECONDS
        if not pair.returns
    ]
    moves.sort(key=lambda move: abs(move[0]))  # talkers who face each other fit two turns; take the smaller
    for (angle, one), (other_angle, other) in itertools.combinations(moves, 2):
        if (
            abs(angle - other_angle) < constants.turn_degrees
            and len({one.older, one.younger, other.older, other.younger}) == 4
        ):
            one.motion = other.motion = constants.merge_odds + 1
            return


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """How far the band powers (steps, bands) of two outputs rise and fall together."""
    a, b = (np.sqrt(np.sqrt(powers)) for powers in (first, second))
    a, b = (a - a.mean(0)).ravel(), (b - b.mean(0)).ravel()
    return float(a @ b) / (math.sqrt(float(a @ a) * float(b @ b)) + 1e-30)
