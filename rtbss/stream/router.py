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
    channels: np.ndarray,  # (references,): where each goes among a slot's
    inputs: np.ndarray,  # (microphones and more, samples)
    microphones: int,
    peak: np.ndarray,  # (1,)
    decay: float,
    out: np.ndarray,  # (samples, slots, channels), zero
) -> None:
    for column in range(len(slots)):
        for reference in range(len(channels) * (slots[column] >= 0)):
            row = rows[column * len(channels) + reference, start:]
            for n in range(len(out)):
                out[n, slots[column], channels[reference]] += row[n]
    flat, ceiling = out.reshape(len(out), -1), peak[0]
    for n in range(len(out)):
        ceiling = np.float32(ceiling * decay) if ceiling > 1e-30 else np.float32(0)
        for m in range(microphones):
            ceiling = max(ceiling, np.float32(_HEADROOM) * abs(inputs[m, np.uint64(start + n)]))
        for i in range(flat.shape[1]):
            if not abs(flat[n, i]) <= ceiling:
                flat[n, i] = ceiling if flat[n, i] > 0 else -ceiling if flat[n, i] < 0 else 0
    peak[0] = ceiling


class Router:
    """Whatever a filter does, no sample leaves that is 6 dB over what has lately come in."""

    def __init__(self, rate: int, microphones: int, slots: int) -> None:
        self._slots, self._microphones = slots, microphones
        self._peak, self._decay = np.zeros(1, np.float32), math.exp(-1 / (_RELEASE_SECONDS * rate))
        self.assign([], {}, None)

    def assign(self, slots: list[int], own: dict[int, int], rows: list[int] | None) -> None:
        """`slots` has each column's, or -1. `rows` are the microphones that are written, if more than the first is.

        `own` has the microphone of each slot that is not heard at the first.
        """
        self._column_slots, self.own = np.array(slots, np.int64), own
        self._channels, self._width = np.array(rows or [0], np.int64), self._microphones if rows else 1

    def process(
        self, rows: np.ndarray, start: int, count: int, inputs: np.ndarray, reference: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A `Piece`'s audio, reference and images, from `count` samples of `rows` and `inputs` from `start` on."""
        images = np.zeros((count, self._slots, self._width), np.float32)
        state = (self._microphones, self._peak, self._decay)
        _route(rows, start, self._column_slots, self._channels, inputs, *state, images)
        audio = first = images[:, :, self._channels[0]]
        if self.own:  # the reference changes with the slots, so that the residual stays the first microphone's
            channels = [self.own.get(slot, self._channels[0]) for slot in range(self._slots)]
            audio = images[:, range(self._slots), channels]
            reference = reference + (audio - first).sum(1)
        return audio, reference, images
