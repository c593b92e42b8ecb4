"""From the tracks' rows of output to the people's slots."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel

_HEADROOM = 1.99  # the most by which an output may pass the input's recent peak: just under 6 dB
_RELEASE_SECONDS = 2.0


@kernel
def _route(
    rows: np.ndarray,  # (columns * references, samples)
    start: int,
    slots: np.ndarray,  # (columns,)
    places: np.ndarray,  # (references,): where each goes among a slot's channels
    inputs: np.ndarray,  # (microphones and more, samples)
    first: int,
    microphones: int,
    peak: np.ndarray,  # (1,)
    decay: float,
    out: np.ndarray,  # (samples, slots, channels), zero
) -> None:
    for column in range(len(slots)):
        for reference in range(len(places) * (slots[column] >= 0)):
            row = rows[column * len(places) + reference, start:]
            for n in range(len(out)):
                out[n, slots[column], places[reference]] += row[n]
    flat, ceiling = out.reshape(len(out), -1), peak[0]
    for n in range(len(out)):
        ceiling = np.float32(ceiling * decay) if ceiling > 1e-30 else np.float32(0)
        for m in range(microphones):
            ceiling = max(ceiling, np.float32(_HEADROOM) * abs(inputs[m, np.uint64(first + n)]))
        for i in range(flat.shape[1]):
            if not abs(flat[n, i]) <= ceiling:
                flat[n, i] = ceiling if flat[n, i] > 0 else -ceiling if flat[n, i] < 0 else 0
    peak[0] = ceiling


class Router:
    """Whatever a filter does, no sample leaves that is 6 dB over what has lately come in."""

    def __init__(self, rate: int, microphones: int, slots: int) -> None:
        self._slots, self._microphones = slots, microphones
        self._peak, self._decay = np.zeros(1, np.float32), math.exp(-1 / (_RELEASE_SECONDS * rate))
        self.slots = np.zeros(0, np.int64)  # of each column, or -1
        self.places = np.zeros(1, np.int64)  # the channel of each microphone that is written
        self.images = False  # whether there is a channel for every microphone
        self.own: dict[int, int] = {}  # slot: channel, for those who are not heard at the first of them

    def process(self, rows: np.ndarray, start: int, count: int, inputs: np.ndarray, first: int) -> np.ndarray:
        """(count, slots, channels) from `rows`[:, start:], while `inputs`[:, first:] came in."""
        out = np.zeros((count, self._slots, self._microphones if self.images else 1), np.float32)
        _route(rows, start, self.slots, self.places, inputs, first, self._microphones, self._peak, self._decay, out)
        return out

    def choose(self, images: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot at its microphone. The `reference` changes with them, so that the residual stays the first's."""
        audio = images[:, :, self.places[0]]
        for slot, channel in self.own.items():
            reference = reference + images[:, slot, channel] - audio[:, slot]
            audio = audio.copy()
            audio[:, slot] = images[:, slot, channel]
        return audio, reference
