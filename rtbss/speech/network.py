"""The one shape of network behind speech presence and the talkers' gains.

    all bands' first features -> dense -> GRU -+-> logits for the frame
                                               +-> a few numbers for each band -+
    one band's features -------------------------------------------------------+-> two dense layers -> its logits

The last layers are shared by the bands, but for a bias. `training/network.py` is the same network in PyTorch.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtbss.dsp.simd.jit import inline, subroutine
from rtbss.dsp.simd.lanes import LANES, Lanes, exp, maximum, splat, total
from rtbss.dsp.simd.shuffles import low_half
from rtbss.dsp.simd.views import View, real_scratch, reals
from rtbss.dsp.tiles import zeros
from rtbss.speech.bands import BAND_TILES, BANDS

FOLDER = Path(__file__).parent
_BLOCK = 4  # vectors of outputs that are summed side by side


class Network(NamedTuple):
    """A dense layer is (outputs / 64, inputs + 1, 2, LANES), with its bias last.

    Its time goes on fetching the weights, so each float carries two of them: see `_paired`.
    """

    entry: np.ndarray
    gates: np.ndarray  # the GRU's reset, update and candidate, from its input
    recurrent: np.ndarray  # the same, from its state
    context: np.ndarray
    frame: np.ndarray  # (outputs, hidden / LANES + 1, LANES); a bias is the sum of a last row
    first: np.ndarray  # (units, features + context)
    first_bias: np.ndarray  # (units, BAND_TILES, LANES)
    second: np.ndarray  # (units, inputs + 1)
    last: np.ndarray  # (outputs, inputs + 1)

    @property
    def hidden(self) -> int:
        return self.recurrent.shape[1] - 1


def _aligned(values: np.ndarray) -> np.ndarray:
    copy = zeros(*values.shape)
    copy[:] = values
    return copy


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Floats that are near `first`, and whose `low_half` is near `second`. Each keeps 8 significant bits."""
    high, low = (np.asarray(part, np.float32).view(np.uint32).astype(np.int64) for part in (first, second))
    low = (low + 0x8000) >> 16
    size = np.maximum((high & 0x7FFFFFFF) - low + 0x8000, 0x800000) & ~0xFFFF  # never a denormal number
    return (high & 0x80000000 | size | low).astype(np.uint32).view(np.float32)


@cache
def load_network(file: Path) -> Network:
    with np.load(file, allow_pickle=False) as stored:
        rows = {name: np.column_stack([stored[name], stored[f"{name}_bias"]]) for name in stored if "_" not in name}

    def dense(name: str) -> np.ndarray:
        blocks = rows[name].reshape(-1, _BLOCK, LANES, rows[name].shape[1]).transpose(0, 3, 1, 2)
        return _paired(blocks[:, :, ::2], blocks[:, :, 1::2])

    frame = np.pad(rows["frame"], [(0, 0), (0, LANES - 1)]).reshape(len(rows["frame"]), -1, LANES)
    first, first_bias = rows["first"][:, :-BANDS], rows["first"][:, -BANDS:].reshape(-1, BAND_TILES, LANES)
    layers = map(dense, ("entry", "gates", "recurrent", "context"))
    return Network(*map(_aligned, (*layers, frame, first, first_bias, rows["second"], rows["last"])))


@inline
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(0.0 - x))


@subroutine
def _dense(weights: View, inputs: np.ndarray, out: View) -> None:
    count = weights.shape[1] - 1
    for block in range(weights.shape[0]):
        rows = weights[block]
        a, b, c, d = rows[count, 0], low_half(rows[count, 0]), rows[count, 1], low_half(rows[count, 1])
        for i in range(count):
            x, p, q = splat(inputs[i]), rows[i, 0], rows[i, 1]
            a, b, c, d = a + x * p, b + x * low_half(p), c + x * q, d + x * low_half(q)
        at = _BLOCK * block
        out[at], out[at + 1], out[at + 2], out[at + 3] = a, b, c, d


@inline
def _shared(weights: np.ndarray, unit: int, inputs: View, out: View) -> None:
    """Add one `unit` of a layer that all bands share, on `inputs` (any, BAND_TILES), to `out` (BAND_TILES,)."""
    a, b, c, d = out[0], out[1], out[2], out[3]
    for i in range(inputs.shape[0]):
        w = splat(weights[unit, i])
        a, b, c, d = a + w * inputs[i, 0], b + w * inputs[i, 1], c + w * inputs[i, 2], d + w * inputs[i, 3]
    out[0], out[1], out[2], out[3] = a, b, c, d


@inline
def _layer(weights: np.ndarray, inputs: View, out: View, least: float) -> None:
    for unit in range(len(weights)):
        for tile in range(BAND_TILES):
            out[unit, tile] = splat(weights[unit, inputs.shape[0]])
        _shared(weights, unit, inputs, out[unit])
        for tile in range(BAND_TILES):
            out[unit, tile] = maximum(out[unit, tile], least)


@subroutine
def advance(network: Network, features: np.ndarray, state: np.ndarray, logits: View, odds: np.ndarray) -> None:
    """One frame. Writes the bands' `logits` (outputs, BAND_TILES), and the frame's as `odds`.

    `features` is (features + context, BAND_TILES, LANES), and its last rows are written here.
    `state` (2, hidden / LANES, LANES) holds the GRU's state, and room for its input.
    """
    inputs, states, size = reals(features), reals(state), state.shape[1]
    _dense(reals(network.entry), features.reshape(-1), states[1])
    for i in range(size):
        states[1, i] = maximum(states[1, i], 0.0)
    new, old = real_scratch(3 * size), real_scratch(3 * size)
    _dense(reals(network.gates), state[1].reshape(-1), new)
    _dense(reals(network.recurrent), state[0].reshape(-1), old)
    for i in range(size):
        reset, kept = sigmoid(new[i] + old[i]), sigmoid(new[size + i] + old[size + i])
        candidate = 2.0 * sigmoid(2.0 * (new[2 * size + i] + reset * old[2 * size + i])) - 1.0
        states[0, i] = candidate + kept * (states[0, i] - candidate)
    frame = reals(network.frame)
    for k in range(frame.shape[0]):
        summed = frame[k, size]
        for i in range(size):
            summed += frame[k, i] * states[0, i]
        odds[k] = total(summed)
    _dense(reals(network.context), state[0].reshape(-1), inputs[len(features) - len(network.context)])

    first, biases = real_scratch((len(network.first), BAND_TILES)), reals(network.first_bias)
    for unit in range(len(network.first)):
        for tile in range(BAND_TILES):
            first[unit, tile] = biases[unit, tile]
        _shared(network.first, unit, inputs, first[unit])
        for tile in range(BAND_TILES):
            first[unit, tile] = maximum(first[unit, tile], 0.0)
    second = real_scratch((len(network.second), BAND_TILES))
    _layer(network.second, first, second, 0.0)
    _layer(network.last, second, logits, -30.0)
