"""The speech in a clip, without its pauses and its noise: a voice must not be learned, or judged, by its room."""

from dataclasses import dataclass

import numpy as np

from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.dsp.tiles import to_tiles
from rtbss.recognition.clips import in_a_room, in_noise, sounding
from rtbss.recognition.mel import MelBank
from rtbss.recognition.propagation import Bands, Propagation
from rtbss.recognition.uncertainty import Posterior, bands_of
from rtbss.speech.bands import FRAME_SECONDS, band_of
from rtbss.speech.presence import SHARE, Presence
from rtbss.speech.voice import Voice

LEAST_SHARE = 0.3  # of a clip's power or time that is speech, for the clip to count as someone's voice
LEAST_SECONDS = 0.2
CLEAN_SHARE = 0.97  # a clip with more has no uncertainty worth its cost
_SURE_NATS = 1.0  # the odds at which a frame is speech
_LEAD_IN_SECONDS = 1.0  # the model is run over so much of a clip first, to learn its floor
_FRAMES_AT_ONCE = 64


def speech_in(spectra: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of speech in each band of each frame, and the frames in which someone speaks.

    `spectra` (frames, 1, bins) are on the speech model's frames, which overlap by half.
    """
    size = 2 * (spectra.shape[2] - 1)
    lead_in = spectra[: round(_LEAD_IN_SECONDS * rate / (size // 2))][::-1]
    frames = np.concatenate([lead_in, spectra, np.zeros((_FRAMES_AT_ONCE, *spectra.shape[1:]), spectra.dtype)])
    presence, shares, odds = None, [], []
    for start in range(0, len(lead_in) + len(spectra), _FRAMES_AT_ONCE):
        tiles = to_tiles(frames[start : start + _FRAMES_AT_ONCE, :, :-1])
        presence = presence or Presence(rate, size, len(tiles), _FRAMES_AT_ONCE)
        presence.process(tiles)
        shares.append(presence.bands[:, SHARE].reshape(_FRAMES_AT_ONCE, -1).copy())
        odds.append(presence.odds[:, 0].copy())
    own = slice(len(lead_in), len(lead_in) + len(spectra))
    return np.concatenate(shares)[own], np.concatenate(odds)[own] > _SURE_NATS


@dataclass(frozen=True, eq=False)
class Speech(Bands):
    """Frames that are known to be one person's speech, with the embedding of their voice."""

    voice: Voice

    @staticmethod
    def of(parts: "list[Speech]") -> "Speech":
        bands = Bands.join(list(parts))
        return Speech(bands.mean, bands.spread, sum((part.voice for part in parts), Voice()))


@dataclass(frozen=True, eq=False)
class SpokenClip:
    rate: int
    audio: np.ndarray  # (samples,) as it was given
    denoised: np.ndarray
    speaking: np.ndarray  # (samples,) bool

    @classmethod
    def of(cls, audio: np.ndarray, rate: int) -> "SpokenClip":
        size = frame_size(FRAME_SECONDS, rate)
        spectra = stft(audio[:, None], size, size // 2)
        shares, speaking = speech_in(spectra, rate)
        gains = shares[:, None, band_of(np.fft.rfftfreq(size, 1 / rate))]
        speaking = np.repeat(speaking, size // 2)[size // 4 :][: len(audio)]
        return cls(rate, audio, istft(spectra * gains, size // 2, len(audio))[:, 0], speaking)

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
