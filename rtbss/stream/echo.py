"""Cancel the device's own loudspeaker, with no delay.

A partitioned frequency-domain Kalman filter learns the path from each playback channel to each microphone, a
block at a time. The first partition runs in the time domain. The others need only past blocks, so their echo
is ready before the block begins.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.stft import frame_size

_BLOCK_SECONDS = 0.032
_PARTITIONS = 12
_EMPHASIS_HERTZ = 900  # learning sees a first-order treble lift, so that the bass does not leak over the rest
_PRIOR = 0.1  # the first partition's prior variance, over the ratio of microphone to playback power
_PRIOR_DECAY = 0.4  # from one partition to the next
_CEILING = 0.3  # the most that a variance may grow to, on the same scale
_DRIFT = 5e-5  # process noise for each block, relative to the path
_CHANCE = 1.2  # how consistent a partition's gradient may be before its path is taken to have changed
_TRUST = 0.1  # the mean log ratio of power before and after cancelling at which it is turned on, or off
_TINY = 1e-30


@kernel
def _subtract_echo(
    head: np.ndarray, playback: np.ndarray, tail: np.ndarray, start: int, stop: int, out: np.ndarray, at: int
) -> None:
    """Take samples `start` to `stop` of the block's echo from `out`, from `at` on. `head` is reversed in time."""
    channels, references, length = head.shape
    for m in range(channels):
        for n in range(start, stop, 4):
            last = stop - 1 - n
            s0 = s1 = s2 = s3 = np.float32(0)
            for r in range(references):
                h, x = head[m, r], playback[r, n + 2 :]
                x1, x2, x3 = x[min(1, last) :], x[min(2, last) :], x[min(3, last) :]
                for k in range(length):
                    s0, s1, s2, s3 = s0 + h[k] * x[k], s1 + h[k] * x1[k], s2 + h[k] * x2[k], s3 + h[k] * x3[k]
            sums = (s0, s1, s2, s3)
            for i in range(min(4, last + 1)):
                out[m, at + n - start + i] -= sums[i] + tail[m, n + i]


@kernel
def _convolve(paths: np.ndarray, spectra: np.ndarray, first: int) -> np.ndarray:
    """(channels, bins): partitions from `first` on, times the playback's spectra from the newest on."""
    channels, partitions, references, bins = paths.shape
    echo = np.zeros((channels, bins), np.complex64)
    for m in range(channels):
        for p in range(first, partitions):
            for r in range(references):
                out, w, x = echo[m], paths[m, p, r], spectra[p - first, r]
                for f in range(bins):
                    out[f] += w[f] * x[f]
    return echo


def _power(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2


class _Kalman:
    """The echo paths. The microphones hear the same playback and the same talker, so they share one Kalman gain."""

    def __init__(self, channels: int, references: int, block: int) -> None:
        shape = (_PARTITIONS, references, block + 1)
        self.paths = np.zeros((channels, *shape), np.complex64)
        self.trusted = False
        self.jobs = 2 * channels + 3  # how often `update` yields
        self._variances, self._spread = np.zeros((2, *shape), np.float32)
        self._trend = np.zeros(shape, np.complex64)
        self._errors = np.zeros((channels, block + 1), np.complex64)
        self._noise = np.zeros(block + 1, np.float32)
        self._padded = np.zeros(2 * block, np.float32)
        self._heard = self._played = self._played_at_start = self._benefit = 0.0
        self._updates = 0

    def update(self, microphones: np.ndarray, spectra: np.ndarray) -> Iterator[None]:
        """Learn from one block, in small jobs. `spectra` are the playback's, the newest first."""
        channels, block = microphones.shape
        levels = (microphones**2).mean(1)
        heard, played = float(levels.mean()), float(_power(spectra[0]).mean()) / (2 * block)
        if heard < _TINY:
            return  # a muted microphone says nothing about the path
        self._heard, self._played = 0.97 * self._heard + heard, 0.97 * self._played + played
        if played > 100 * self._played_at_start + _TINY and not self.trusted:
            self._restart(heard, played)  # what played so far was a noise floor
        left = _TINY
        for m in range(channels):
            error = self._padded[block:]
            error[:] = microphones[m] - fft.irfft(_convolve(self.paths[m : m + 1], spectra, 0)[0])[block:]
            self._errors[m] = fft.rfft(self._padded)
            left += float(error @ error)
            yield
        self._benefit = min(0.9 * self._benefit + 0.1 * math.log(heard * microphones.size / left), 5 * _TRUST)
        self.trusted = self._benefit > (-_TRUST if self.trusted else _TRUST)

        # The error's own power stands for the talker's, so learning slows in just the bins that they fill.
        self._noise += 0.5 * (_power(self._errors).mean(0) - self._noise)
        explained = 0.5 * self._variances * _power(spectra)  # half of each transform is the new block
        inverse = 1 / (explained.sum((0, 1)) + self._noise + _TINY)
        direction = spectra.conj() * inverse
        gain = direction * (0.5 * self._variances)
        yield
        self._updates += 1
        self._variances *= 1 - explained * (0.5 * inverse)
        self._variances += _DRIFT * _power(self.paths[self._updates % channels])
        yield
        # One live microphone stands for all. In their mean, the changes of a turning array would cancel.
        self._notice_change(direction * self._errors[np.argmax(levels > 0.05 * heard)])
        yield
        # Cutting a partition back to its length costs two transforms, so all but the first take turns.
        cut = [0, 1 + self._updates % (_PARTITIONS - 1)]
        for path, innovation in zip(self.paths, self._errors, strict=True):
            path += gain * innovation
            path[cut] = fft.rfft(fft.irfft(path[cut])[..., :block], 2 * block)
            yield

    def _restart(self, heard: float, played: float) -> None:
        self._played_at_start, self._benefit = played, 0.0
        self.paths[:] = self._trend[:] = self._spread[:] = 0
        self._variances[:] = _PRIOR * heard / played * _PRIOR_DECAY ** np.arange(_PARTITIONS)[:, None, None]

    def _notice_change(self, gradient: np.ndarray) -> None:
        """Raise the variance of partitions whose gradient keeps its direction.

        A Kalman filter takes a changed path for a talker. But a talker's gradient wanders, and then the squared
        sum of the recent ones matches the sum of their squares.
        """
        self._trend *= 0.9
        self._trend += gradient + _TINY
        self._spread *= 0.9**2
        self._spread += _power(gradient) + _TINY
        consistency = (_power(self._trend) / self._spread).mean(-1, keepdims=True)
        if consistency.max() > _CHANCE:
            raised = self._variances * (1 + 0.5 * (consistency - _CHANCE))
            ceiling = _CEILING * self._heard / (self._played + _TINY)
            np.maximum(self._variances, np.minimum(raised, min(ceiling, 1 / _TINY)), out=self._variances)


class EchoCanceller:
    """Removes the playback from every microphone. The paths stand still while `learning` is false.

    The microphones pass unchanged while nothing plays, and until cancelling is seen to help.
    """

    def __init__(self, rate: float, channels: int, references: int, hop: int) -> None:
        self._hop = hop
        self._block = block = frame_size(_BLOCK_SECONDS, rate)
        self._emphasis = math.exp(-2 * math.pi * _EMPHASIS_HERTZ / rate)
        self._kalman = _Kalman(channels, references, block)
        self._jobs: Iterator[None] = iter(())
        # Each starts a sample early, for the emphasis. The playback holds two blocks.
        self._microphones = np.zeros((channels, 1 + block), np.float32)
        self._playback = np.zeros((references, 1 + 2 * block), np.float32)
        self._spectra = np.zeros((2, _PARTITIONS, references, block + 1), np.complex64)  # plain, emphasised
        self._head = np.zeros((channels, references, block), np.float32)
        self._tail = np.zeros((channels, block), np.float32)
        self._cancelling = False
        self._filled, self._silent_blocks = 0, _PARTITIONS + 1

    def process(self, microphones: np.ndarray, playback: np.ndarray, learning: bool = True) -> np.ndarray:
        """(channels, hop) and (references, hop) in, (channels, hop) out."""
        if self._silent_blocks > _PARTITIONS and not playback.any():
            return microphones
        self._silent_blocks = min(self._silent_blocks, _PARTITIONS)
        block, jobs, out, done = self._block, self._kalman.jobs, microphones.copy(), 0
        while done < self._hop:
            start = self._filled
            stop = self._filled = min(block, start + self._hop - done)
            part = slice(done, done + stop - start)
            self._microphones[:, 1 + start : 1 + stop] = microphones[:, part]
            self._playback[:, 1 + block + start : 1 + block + stop] = playback[:, part]
            if self._cancelling:
                _subtract_echo(self._head, self._playback, self._tail, start, stop, out, done)
            for _ in range(jobs * start // block, jobs * stop // block):
                next(self._jobs, None)
            if stop == block:
                self._next_block(learning)
            done = part.stop
        out[~microphones.any(axis=1)] = 0  # a muted microphone has no echo to take away
        return out

    def _next_block(self, learning: bool) -> None:
        block, playback, microphones, kalman = self._block, self._playback, self._microphones, self._kalman
        self._silent_blocks = 0 if playback.any() else self._silent_blocks + 1
        self._spectra[:, 1:] = self._spectra[:, :-1]
        self._spectra[:, 0] = fft.rfft([playback[:, 1:], playback[:, 1:] - self._emphasis * playback[:, :-1]])
        self._cancelling = kalman.trusted
        if self._cancelling:
            self._head[:] = fft.irfft(kalman.paths[:, 0])[..., block - 1 :: -1]
            self._tail[:] = fft.irfft(_convolve(kalman.paths, self._spectra[0], 1))[:, block:]
        self._jobs = iter(())
        if learning and self._silent_blocks < _PARTITIONS:
            self._jobs = kalman.update(microphones[:, 1:] - self._emphasis * microphones[:, :-1], self._spectra[1])
        playback[:, : 1 + block] = playback[:, block:]
        microphones[:, 0] = microphones[:, -1]
        self._filled = 0
