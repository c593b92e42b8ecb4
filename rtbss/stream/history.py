"""The long-frame spectra of the last few seconds."""

import numpy as np

from rtbss.dsp.floor import FLOOR_STATE
from rtbss.dsp.frames import transform_frames
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.stft import hann
from rtbss.dsp.tiles import to_tiles, zeros
from rtbss.stream.cacgmm_kernels import background_priors
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.stream.tuning import Tuning

_HEADROOM = 3.0  # the most that a segment counts for, in usual powers: a cough or a knock must not rule the filters
_BASS_HERTZ = (120, 500)
_GOLDEN = (5**0.5 - 1) / 2


class History:
    def __init__(self, framing: Framing, microphones: int, tuning: Tuning) -> None:
        self._framing, self._tuning = framing, tuning
        tiles = framing.learned_tiles
        self._kept = int(tuning.replay_seconds / framing.seconds) + 1  # segments
        self._heard = 0
        self.hertz = np.arange(tiles * LANES) * framing.rate / framing.long_frame
        self.angular = to_tiles(2 * np.pi * self.hertz)
        self.spectra = zeros(tiles, self._kept * FRAMES_PER_SEGMENT, microphones, 2, LANES)
        self.priors = zeros(tiles, self._kept * FRAMES_PER_SEGMENT, LANES)  # the background's, as logarithms
        self.limits = zeros(self._kept * FRAMES_PER_SEGMENT)  # the factor that keeps each frame within the headroom
        self._usual_power = 0.0
        self._bass = slice(*(round(hertz / self.hertz[LANES]) for hertz in _BASS_HERTZ))
        self._bass_powers = np.full(microphones, 1e-30)
        self.sensitivities = np.ones(microphones)  # each microphone's amplitude in the bass, about their mean
        self.newest = self._places([0])
        self._floor = zeros(tiles, FLOOR_STATE, LANES)
        self._ends = framing.long_hop * np.arange(1 - FRAMES_PER_SEGMENT, 1)

    def hear(self, samples: np.ndarray) -> None:
        """Add the segment with which `samples` (microphones, samples) ends."""
        self._heard += 1
        self.newest = self._places([0])
        span = samples[0, -self._framing.long_frame - self._framing.segment // 2 :]
        self.limits[self.newest] = self._limit(float(span @ span))
        window, tuning = hann(self._framing.long_frame), self._tuning
        transform_frames(samples, samples.shape[1] + self._ends, window, self.spectra, self.newest)
        bass = self.spectra[self._bass, self.newest[-1]]
        self._bass_powers = 0.98 * self._bass_powers + np.einsum("tmpl,tmpl->m", bass, bass) + 1e-30
        levels = np.log(self._bass_powers) / 2
        self.sensitivities = np.exp(np.tanh((levels - levels.sum() / len(levels)) / 3) * 3)  # a dead one stays finite
        seconds, gate, least = (
            self._framing.seconds / FRAMES_PER_SEGMENT,
            tuning.background_gate,
            tuning.background_least,
        )
        background_priors(self.spectra, self.angular, self._floor, self.priors, self.newest, seconds, gate, least)

    def _limit(self, power: float) -> float:
        usual = self._usual_power or power
        if power > usual / 100:  # pauses do not count
            self._usual_power = max(0.98 * usual, min(power, 2 * usual))
        return min(1.0, _HEADROOM * usual / power) if power else 1.0

    def choose(self, seconds: float) -> np.ndarray:
        """The places of the newest frames, then of some past segments, spread evenly over the last `seconds`."""
        reach = min(self._heard, self._kept, int(seconds / self._framing.seconds) + 2) - 1
        count = self._tuning.replays
        past = [min(reach, 1 + int((self._heard * count + n) * _GOLDEN % 1 * reach)) for n in range(count)]
        return self._places([0, *past])

    def _places(self, segments_ago: list[int]) -> np.ndarray:
        firsts = [(self._heard - ago) % self._kept * FRAMES_PER_SEGMENT for ago in segments_ago]
        return np.array([first + frame for first in firsts for frame in range(FRAMES_PER_SEGMENT)], np.int64)
