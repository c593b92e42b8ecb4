"""What the tracker keeps: a track for each place that sound comes from, and a person for each id."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtbss.results import Kind
from rtbss.speech.voice import Voice
from rtbss.tracking.trajectory import Trajectory

_MOST_WAITING = 10  # segments


@dataclass(eq=False)
class Track:
    """It is tentative until it is `confirmed`, coasts while it is silent, and is retired by leaving the tracker."""

    trajectory: Trajectory
    born: float  # seconds
    kind: Kind = "speech"
    score: float = 0.0  # nats, gathered towards its confirmation
    confirmed: bool = False
    ignored: bool = False  # modelled, so that the filters cancel it, but never given to a person
    loudspeaker: bool = False  # whether it stands where the device's own sound comes from
    person: Person | None = None
    evidence: float = 0.0  # of all its detections
    fresh_evidence: float = 0.0  # of the last long hop's
    activity: float = 1.0  # the probability that it sounded in the last segment
    last_active: float = 0.0
    spoken: float = 0.0  # seconds
    superseded: float = 0.0  # seconds for which its person has spoken since it last sounded
    closeness: float = 0.0  # the probability that it is within about a metre
    microphone: int | None = None  # the layout's row at which it is heard, if the first in use barely hears it
    azimuth: float | None = None
    elevation: float | None = None
    # Its delays and gains at every microphone that has ever heard it: (2, all microphones).
    mixing: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))

    @property
    def active(self) -> bool:
        return self.activity > 0.5


@dataclass(eq=False)
class Person:
    """One source as the user sees it. Its output is the sum of its tracks'. With no slot it is only remembered."""

    id: int  # from 1
    track: Track  # the one that sounded last, which may since have been retired
    born: float  # seconds
    slot: int = -1  # from 0
    voice: Voice = field(default_factory=Voice)
    waiting: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # what is not yet in `voice`

    def hear(self, powers: np.ndarray, clear: np.ndarray) -> None:
        """Take a segment's band `powers`, and the steps in which they are `clear` of other voices.

        The better the voice is known, the more segments gather before they are added to it, which is cheaper.
        """
        self.waiting.append((powers, clear))
        if len(self.waiting) > min(self.voice.seconds, _MOST_WAITING):
            self.voice += Voice.of_bands(*map(np.concatenate, zip(*self.waiting, strict=True)))
            self.waiting = []


class Heard(NamedTuple):
    """What the speech model made of one track in a segment, step by step."""

    speaking: np.ndarray  # (steps,) probabilities
    close: np.ndarray  # (steps,) probabilities
    powers: np.ndarray  # (steps, bands) of its output

    @property
    def speaks(self) -> np.ndarray:
        return self.speaking > 0.5
