"""Mend the channels of a recording: undo inversions and delays, and rebuild a microphone where it dropped out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from rtbss.dsp.reader import Reader, end_to_end, in_chunks
from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.methods.runner.scan import Aligned, Span
from rtbss.spatial.coherence import Alignment, Coherence, seamless

_CHUNK_SECONDS, _MARGIN_SECONDS, _FADE_SECONDS = 10, 0.5, 0.01
_FRAME_SECONDS = 0.384  # as long as a room's response
_TRAINING_SECONDS = 20  # the nearest in which all microphones hear
_SEAM_SECONDS = 10  # compared on each side of a slip
_LOADING = 1e-5  # of a bin's mean power


def _shifted(audio: Reader, alignment: Alignment, start: int, stop: int) -> Reader:
    """The samples from `start` to `stop`, with `alignment` undone."""
    lags = [lag - alignment.lags[0] for lag in alignment.lags]  # the outputs keep the first microphone's time
    early, late = min(lags), max(lags)

    def read(first: int, last: int) -> np.ndarray:
        wide = audio.padded(start + first + early, start + last + late)
        columns = (wide[lag - early :][: last - first, n] for n, lag in enumerate(lags))
        return np.column_stack(list(columns)) * np.array(alignment.signs, np.float32)

    return Reader(read, audio.rate, audio.channels, stop - start)


def _moment_of_change(audio: Reader, before: Alignment, after: Alignment, start: int, stop: int) -> int:
    """Where, between `start` and `stop`, the channels' sum gains most from going over from one to the other."""
    start = max(start, stop - 60 * audio.rate)
    sums = (_shifted(audio, one, start, stop).whole().sum(1, dtype=float) for one in (before, after))
    old, new = (uniform_filter1d(one, audio.rate // 1000) ** 2 for one in sums)  # the band in which microphones agree
    return start + int(np.cumsum(old - new).argmax())


def aligned(audio: Reader, stretches: Sequence[Aligned]) -> tuple[Reader, list[int]]:
    """`audio` without the faults of `Scan.alignments`, and the sample at which each of those begins."""

    def looks(source: Reader, seconds: range) -> list[Coherence]:
        return [Coherence(source.read(at * audio.rate, (at + 1) * audio.rate).T, audio.rate) for at in seconds]

    stretches = list(stretches)
    anchor = next((n for n, (*_, alignment) in enumerate(stretches) if not any(alignment.lags)), 0)
    for n in [*range(anchor + 1, len(stretches)), *range(anchor - 1, -1, -1)]:
        (first, last, alignment), step = stretches[n], 1 if n > anchor else -1
        start, stop, known = stretches[n - step]
        beside = looks(_shifted(audio, known, 0, audio.length), range(start, stop + 1)[::-step][:_SEAM_SECONDS])
        stretches[n] = (
            first,
            last,
            seamless(alignment, beside, looks(audio, range(first, last + 1)[::step][:_SEAM_SECONDS])),
        )
    starts = [0] + [
        _moment_of_change(audio, before, after, last * audio.rate, (first + 1) * audio.rate)
        for (_, last, before), (first, _, after) in pairwise(stretches)
    ]
    edges = pairwise([*starts, audio.length])
    parts = [_shifted(audio, alignment, *edge) for (*_, alignment), edge in zip(stretches, edges, strict=True)]
    return replace(end_to_end(parts), notes=audio.notes), starts


def filled(audio: Reader, dropouts: Sequence[Sequence[Span]], sounding: np.ndarray) -> Reader:
    """With each channel's `dropouts` replaced by its least-squares prediction from the other channels, bin by bin.

    Leaving the channel out would cost the whole recording a microphone, and move every output if it is the first.
    A filter that suits the real channel also suits its prediction. It learns from the seconds that are `sounding`.
    """
    rate, size = audio.rate, frame_size(_FRAME_SECONDS, audio.rate)
    troubled = np.zeros((len(sounding) + 1, audio.channels), bool)
    for channel, spans in enumerate(dropouts):
        for start, stop in spans:
            troubled[start // rate : -(-stop // rate), channel] = True

    def predicted(samples: np.ndarray, start: int, lost: int, kept: np.ndarray) -> np.ndarray:
        seconds = np.flatnonzero(sounding & ~troubled[:-1, [lost, *kept]].any(1))
        nearest = sorted(
            seconds[np.argsort(np.abs(seconds * rate - start - len(samples) / 2))[:_TRAINING_SECONDS]].tolist()
        )
        if not nearest:
            return samples[:, kept[0]]
        training = np.vstack([audio.read(second * rate, (second + 1) * rate) for second in nearest])
        x = stft(training[:, [lost, *kept]], size, size // 2).transpose(2, 1, 0).astype(complex)
        covariance = x @ x.conj().swapaxes(1, 2)
        loading = (_LOADING * np.einsum("fcc->f", covariance).real / x.shape[1] + 1e-30)[:, None, None]
        weights = np.linalg.solve(covariance[:, 1:, 1:] + loading * np.eye(len(kept)), covariance[:, 1:, :1])[:, :, 0]
        spectra = np.einsum("tcf,fc->tf", stft(samples[:, kept], size, size // 4), weights.conj().astype(np.complex64))
        return istft(spectra[:, None], size // 4, len(samples))[:, 0]

    def mend(start: int, stop: int) -> np.ndarray:
        samples = audio.read(start, stop)
        if not troubled[start // rate : -(-stop // rate)].any():
            return samples
        lost, mended = np.zeros(samples.shape, bool), samples.copy()
        for channel, spans in enumerate(dropouts):
            for first, last in spans:
                lost[max(first - start, 0) : max(last - start, 0), channel] = True
        for channel in np.flatnonzero(lost.any(0)).tolist():
            if len(kept := np.flatnonzero(~lost[lost[:, channel]].any(0))):
                share = uniform_filter1d(lost[:, channel].astype(np.float32), round(_FADE_SECONDS * rate))
                mended[:, channel] += share * (predicted(samples, start, channel, kept) - samples[:, channel])
        return mended

    return in_chunks(audio, mend, _CHUNK_SECONDS, _MARGIN_SECONDS, _FADE_SECONDS)
