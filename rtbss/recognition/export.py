"""Each source's MFCCs, as mean and covariance, for outside recognisers. docs/formats.md gives the format."""

from collections.abc import Mapping

import numpy as np

from rtbss.recognition.mel import MelBank
from rtbss.recognition.propagation import Bands, Propagation, propagate
from rtbss.recognition.uncertainty import Posterior, separated_bands
from rtbss.results import Piece, final_ids

VERSION = 1
COEFFICIENTS = 13
_HOP_SECONDS = 0.01
_FRAMES_AT_ONCE = 256


class FeatureCollector:
    """Give it pieces that tile a recording from sample 0, then take each source's `arrays`."""

    def __init__(self, rate: int, propagation: Propagation = "taylor") -> None:
        self._bank, self._propagation = MelBank(rate, _HOP_SECONDS), propagation
        self._extras: Mapping[str, np.ndarray] = {}
        # Samples from the start of the next frame on. Id 0 is the microphone.
        self._waiting = {0: np.zeros(self._bank.size // 2, np.float32)}
        self._parts: dict[int, list[Bands]] = {}
        self._frames = 0
        self._merges: list[tuple[int, int]] = []

    def add(self, piece: Piece, extras: Mapping[str, np.ndarray] | None = None) -> None:
        """`extras` are a whole-file method's. A posterior among them takes the place of the Wiener uncertainty."""
        self._extras = extras or {}
        self._merges += [pair for snapshot in piece.snapshots for pair in snapshot.merges]
        columns = {id: piece.audio[:, slot] for slot, id in enumerate(piece.ids)} | {0: piece.reference}
        self._extend(columns, len(piece.audio))
        self._analyse(least=_FRAMES_AT_ONCE)

    def finish(self) -> list[int]:
        """Call it once, after the last piece. Returns the ids that no merge has retired."""
        self._extend({}, self._bank.size // 2)
        self._analyse(least=1)
        for id, into in final_ids(self._merges).items():
            if id in self._parts:
                self._parts[into] = [_louder(self._bands(id), self._bands(into))]
                del self._parts[id]
        return sorted(self._parts)

    def arrays(self, source: int) -> dict[str, np.ndarray]:
        """The contents of a source's .npz. Before the source is found, its frames are those of silence."""
        bands = self._bands(source)
        cepstra = bands.cepstra(0, COEFFICIENTS)
        certain = np.zeros((len(bands), COEFFICIENTS, COEFFICIENTS), np.float32)
        return {
            "version": np.array(VERSION),
            "times": np.arange(len(bands)) * self._bank.hop / self._bank.rate,
            "mean": cepstra.mean,
            "covariance": certain if cepstra.covariance is None else cepstra.covariance,
            "log_mel": bands.mean,
            "log_mel_variance": bands.variances,
        }

    def _bands(self, source: int) -> Bands:
        heard = self._parts.get(source, [])
        silence = propagate(self._bank, np.zeros((1, len(self._bank.hertz)), np.complex64))
        return Bands.join([silence[np.zeros(self._frames - sum(map(len, heard)), int)], *heard])

    def _extend(self, columns: dict[int, np.ndarray], length: int) -> None:
        before, silence = np.zeros_like(self._waiting[0]), np.zeros(length, np.float32)
        self._waiting = {
            id: np.concatenate([self._waiting.get(id, before), columns.get(id, silence)])
            for id in self._waiting.keys() | columns.keys()
        }

    def _analyse(self, least: int) -> None:
        bank = self._bank
        while (count := min((len(self._waiting[0]) - bank.size) // bank.hop + 1, _FRAMES_AT_ONCE)) >= least:
            reference = bank.spectra(self._waiting[0], slice(count))
            for id in self._waiting.keys() - {0}:
                spectra = bank.spectra(self._waiting[id], slice(count))
                posterior = Posterior.among(self._extras, id - 1)
                bands = separated_bands(bank, spectra, reference, posterior, self._frames, self._propagation)
                self._parts.setdefault(id, []).append(bands)
            self._waiting = {id: samples[count * bank.hop :] for id, samples in self._waiting.items()}
            self._frames += count


def _louder(one: Bands, other: Bands) -> Bands:
    """Frame by frame. Of two ids of one person, one has nearly all of the sound at any time."""
    first = (one.mean.max(1) > other.mean.max(1))[:, None]
    return Bands(np.where(first, one.mean, other.mean), np.where(first, one.spread, other.spread))
