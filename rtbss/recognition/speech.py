"""The speech in a clip, without its pauses and its noise: a voice must not be learned, or judged, by its room."""

from dataclasses import dataclass

import numpy as np

from rtbss.methods.common.speech import denoised
from rtbss.recognition.clips import in_a_room, in_noise, sounding
from rtbss.recognition.mel import MelBank
from rtbss.recognition.propagation import Bands, Propagation
from rtbss.recognition.uncertainty import Posterior, bands_of
from rtbss.speech.voice import Voice

LEAST_SHARE = 0.3  # of a clip's power or time that is speech, for the clip to count as someone's voice
LEAST_SECONDS = 0.2
CLEAN_SHARE = 0.97  # a clip with more has no uncertainty worth its cost


@dataclass(frozen=True, eq=False)
class Speech(Bands):
    """Frames that are known to be one person's speech, with the embedding of their voice."""

    voice: Voice

    @staticmethod
    def of(parts: list[Speech]) -> Speech:
        bands = Bands.join(list(parts))
        return Speech(bands.mean, bands.spread, sum((part.voice for part in parts), Voice()))


@dataclass(frozen=True, eq=False)
class SpokenClip:
    rate: int
    audio: np.ndarray  # (samples,) as it was given
    denoised: np.ndarray
    speaking: np.ndarray  # (samples,) bool

    @classmethod
    def of(cls, audio: np.ndarray, rate: int) -> SpokenClip:
        return cls(rate, audio, *denoised(audio, rate))

    @property
    def share(self) -> float:
        """Of the power while anyone speaks."""
        heard = self.audio[self.speaking]
        return float(self.denoised[self.speaking] @ heard / (heard @ heard + 1e-30))

    @property
    def has_speech(self) -> bool:
        """A noise can pass for speech in a few frames, but little of their power then does."""
        return bool(self.speaking.sum() >= LEAST_SECONDS * self.rate and self.share >= LEAST_SHARE)

    @property
    def is_speech(self) -> bool:
        spoken = float(self.denoised[self.speaking] @ self.audio[self.speaking])
        return self.has_speech and max(spoken / (self.audio @ self.audio), self.speaking.mean()) >= LEAST_SHARE

    def speech(
        self, microphone: np.ndarray | None = None, posterior: Posterior | None = None, method: Propagation = "taylor"
    ) -> Speech:
        """A clip that has been separated already brings its `microphone` and `posterior`."""
        bank = MelBank(self.rate)
        if posterior:
            return self._spoken(bands_of(bank, self.audio, microphone, posterior, method), self.denoised)
        microphone = None if self.share > CLEAN_SHARE else self.audio
        return self._spoken(bands_of(bank, self.denoised, microphone, method=method), self.denoised)

    def in_a_room(self, random: np.random.Generator) -> Speech:
        """Half of the frames are from a noisy room, with what the speech model leaves of the noise."""
        quiet = in_a_room(self.denoised, self.rate, random)
        noisy = SpokenClip.of(in_noise(quiet, self.rate, random), self.rate).denoised
        parts = [self._spoken(bands_of(MelBank(self.rate), audio), audio) for audio in (quiet, noisy)]
        both = Speech.of(parts)
        return Speech(both.mean[::2], both.spread[::2], Voice(both.voice.summed / 2, both.voice.seconds / 2))

    def _spoken(self, bands: Bands, audio: np.ndarray) -> Speech:
        bands = sounding(bands[self.speaking[np.linspace(0, len(audio) - 1, len(bands)).astype(int)]])
        return Speech(bands.mean, bands.spread, Voice.of(audio * self.speaking, self.rate))
