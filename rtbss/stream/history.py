"""The long frames of the last seconds, so that each update can look at some of them again."""

import numpy as np

from rtbss.dsp.frames import transform_frames
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.stft import hann
from rtbss.dsp.tiles import to_tiles, zeros
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.stream.tuning import Tuning

_HEADROOM = 2.3  # the most that a segment counts for, in usual powers: a cough or a knock must not rule the filters
_BASS_HERTZ = (120, 500)
_USUAL_SECONDS = 12.0
_GOLDEN = (5**0.5 - 1) / 2


def scattered(count: int, reach: int, draw: int) -> np.ndarray:
    """At most `count` ages under `reach`, more of them recent than old, and others at each `draw`."""
    count = min(count, reach)
    shares = (np.arange(count) + draw * _GOLDEN % 1) / max(count, 1)
    return ((reach - count) * shares**2.3).astype(np.int64) + np.arange(count)


class History:
    """A ring of frames."""

    def __init__(self, framing: Framing, microphones: int, tuning: Tuning) -> None:
        self._framing, self._fade = framing, 1 - framing.seconds / _USUAL_SECONDS
        tiles = framing.learned_tiles
        self._kept = int(tuning.replay_seconds / framing.seconds) + 1  # segments
        self._heard = 0
        self.hertz = np.arange(tiles * LANES) * framing.rate / framing.long_frame
        self.angular = to_tiles(2 * np.pi * self.hertz)
        self.spectra = zeros(tiles, self._kept * FRAMES_PER_SEGMENT, microphones, 2, LANES)
        self.steps = np.zeros(self._kept * FRAMES_PER_SEGMENT, np.int64)  # the speech model's, at which each ends
        self.limits = zeros(self._kept * FRAMES_PER_SEGMENT)  # the factor that keeps each frame within the headroom
        self._usual_power = 0.0
        self._bass = slice(*(round(hertz / self.hertz[LANES]) for hertz in _BASS_HERTZ))
        self._bass_powers = np.full(microphones, 1e-30)
        self.sensitivities = np.ones(microphones)  # each microphone's amplitude in the bass, about their mean
        self.newest = np.arange(FRAMES_PER_SEGMENT)
        self.ends = framing.long_hop * np.arange(1 - FRAMES_PER_SEGMENT, 1)

    def hear(self, samples: np.ndarray, clock: int, keep: bool) -> None:
        """Add the segment with which `samples` (microphones, samples) ends, at sample `clock` of the stream.

        Unless it is to be kept, the next one takes its place, and it leaves no trace.
        """
        framing = self._framing
        self.newest = (self._heard + 1) % self._kept * FRAMES_PER_SEGMENT + np.arange(FRAMES_PER_SEGMENT)
        self.steps[self.newest] = (clock + self.ends) // framing.step
        transform_frames(samples, samples.shape[1] + self.ends, hann(framing.long_frame), self.spectra, self.newest)
        if not keep:
            return
        self._heard += 1
        span = samples[0, -framing.long_frame - framing.segment // 2 :]
        self.limits[self.newest] = self._limit(float(span @ span))
        bass = self.spectra[self._bass, self.newest[-1]]
        self._bass_powers = self._fade * self._bass_powers + np.einsum("tmpl,tmpl->m", bass, bass) + 1e-30
        levels = np.log(self._bass_powers) / 2
        self.sensitivities = np.exp(np.tanh((levels - levels.sum() / len(levels)) / 3) * 3)  # a dead one stays finite

    def _limit(self, power: float) -> float:
        usual = self._usual_power or power
        if power > usual / 100:  # pauses do not count
            self._usual_power = max(self._fade * usual, min(power, 2 * usual))
        return min(1.0, _HEADROOM * usual / power) if power else 1.0

    def replays(self, count: int, seconds: float) -> np.ndarray:
        """`count` earlier frames from the last `seconds`."""
        segments = min(self._heard, self._kept, int(seconds / self._framing.seconds) + 2)
        ages = FRAMES_PER_SEGMENT + scattered(count, (segments - 1) * FRAMES_PER_SEGMENT, self._heard)
        return (self.newest[-1] - ages) % len(self.steps)
