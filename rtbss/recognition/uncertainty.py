"""How far a separated source's short-frame STFT may be from the truth, and its log mel bands with that error."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from rtbss.recognition.mel import BANDS, MelBank
from rtbss.recognition.propagation import Bands, Propagation, propagate

# The variance that a log band gains with each neper that the separator takes off it. Taylor's own grows the most.
_MISMATCH = {"taylor": 1.5, "moments": 3.0, "unscented": 3.0}
_SMOOTH_BANDS = 4  # a gain errs alike in the peaks and valleys of a spectrum
_MOST_NEPERS = 12
_FRAMES_AT_ONCE = 2048


@cache
def _smoothing() -> np.ndarray:
    weights = np.exp(-0.5 * ((np.arange(BANDS)[:, None] - np.arange(BANDS)) / _SMOOTH_BANDS) ** 2)
    return weights / weights.sum(0)


@dataclass(frozen=True, eq=False)
class Posterior:
    """A method's own error variances for one source, on its own frames, as `fasst` gives them."""

    powers: np.ndarray  # (frames, bins from 0 Hz to half the rate): the power per sample of a white error as strong
    times: np.ndarray  # (frames,) seconds

    @staticmethod
    def among(extras: Mapping[str, np.ndarray], source: int) -> Posterior | None:
        """That of column `source` of a `Separation`, if its extras hold one."""
        if "uncertainty" not in extras:
            return None
        return Posterior(extras["uncertainty"][:, source], extras["uncertainty_times"])

    def variances(self, bank: MelBank, frames: np.ndarray) -> np.ndarray:
        """Averaged over each bin of the bank, and interpolated to its `frames`."""
        place = np.interp(frames * bank.hop / bank.rate, self.times, np.arange(len(self.times)))
        hertz = np.linspace(0, bank.rate / 2, self.powers.shape[1])
        width = max(2 * bank.hertz[1], 1.5 * hertz[1])
        pooling = np.maximum(0, 1 - abs(hertz[:, None] - bank.hertz) / width).astype(np.float32)
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        pooled = self.powers[before[0] : after[-1] + 1] @ (pooling / pooling.sum(0) * (2 / bank.size))
        share = (place - before).astype(np.float32)[:, None]
        return (1 - share) * pooled[before - before[0]] + share * pooled[after - before[0]]


def separated_bands(
    bank: MelBank,
    spectra: np.ndarray,
    microphone: np.ndarray,
    posterior: Posterior | None = None,
    first: int = 0,
    method: Propagation = "taylor",
) -> Bands:
    """The log bands of an output's `spectra` (frames, bins), given the microphone's. They begin at frame `first`.

    A Wiener gain g turns x into s = g x, and leaves the variance g (1 - g) E|x|^2, which is about |s| |x - s|: that
    stands in for a posterior. The gain is itself an estimate, and the further it is below 1, the more it can be off.
    """
    kept, removed = np.abs(spectra), np.abs(microphone - spectra)
    variances = posterior.variances(bank, first + np.arange(len(spectra))) if posterior else kept * removed
    power = np.square(kept, dtype=float) @ bank.weights + 1e-60
    odds = np.sqrt(np.square(removed, dtype=float) @ bank.weights / power)  # (1 - g) / g
    if posterior:  # one of its gains serves several of these frames, and all of its error may fall in any of them
        frames = 2 * posterior.powers.shape[1] / (bank.size // 2)
        odds = np.maximum(odds, frames * variances @ bank.weights / power)
    nepers = np.log1p(odds).clip(max=_MOST_NEPERS)
    return propagate(bank, spectra, variances, method).mismatched(_MISMATCH[method] * nepers @ _smoothing())


def bands_of(
    bank: MelBank,
    audio: np.ndarray,
    microphone: np.ndarray | None = None,
    posterior: Posterior | None = None,
    method: Propagation = "taylor",
) -> Bands:
    """All frames of `audio` (samples,). They are certain, unless it was separated from a `microphone`."""
    samples, heard = bank.padded(audio), None if microphone is None else bank.padded(microphone)
    parts = []
    for start in range(0, len(audio) // bank.hop + 1, _FRAMES_AT_ONCE):
        spectra = bank.spectra(samples, frames := slice(start, start + _FRAMES_AT_ONCE))
        if heard is None:
            parts.append(propagate(bank, spectra))
        else:
            parts.append(separated_bands(bank, spectra, bank.spectra(heard, frames), posterior, start, method))
    return Bands.join(parts)
