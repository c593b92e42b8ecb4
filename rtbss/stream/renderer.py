"""The audio path: short frames in, through each track's linear filter and the speech model's gains, and out."""

import math
from typing import NamedTuple

import numpy as np

from rtbss.dsp.frames import backward, forward, scatter_bins
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, abs2, cis, conj, pair, sqrt
from rtbss.dsp.simd.views import View, complex_scratch, complexes, reals
from rtbss.dsp.subband import OVERLAP, STRIDE, filter_band, frame_windows
from rtbss.dsp.tiles import tile_count, to_tiles, zeros
from rtbss.speech.bands import BANDS, band_of, band_spans, pool
from rtbss.speech.model import SpeechModel
from rtbss.speech.network import Network
from rtbss.speech.talker import CROSSED, MEASURES, MISFIT, OWN, Talkers, judge
from rtbss.stream.framing import Framing

_OFFSET_SECONDS = 0.15  # over which each microphone's DC offset is averaged
OFF, MASKED, LINEAR = range(3)  # what a column puts out


class _Signals(NamedTuple):
    windows: np.ndarray
    offsets: np.ndarray  # (M,) DC
    ring: np.ndarray  # (tiles, frames, M, 2, LANES)
    taps: np.ndarray  # (columns, tiles, references * partitions, M, 2, LANES)
    steering: np.ndarray  # (columns, tiles of speech, M, 2, LANES): undoes each track's TDOA
    linear: np.ndarray  # (hops that are kept, columns + 1, tiles, 2, LANES): y at the first microphone, then x
    bins: np.ndarray  # (columns + 1, MEASURES, tiles, LANES): the measures, summed over a step
    gains: np.ndarray  # (columns, 2, tiles, LANES)
    tails: np.ndarray  # (columns * references, frame): the overlap-add
    spans: np.ndarray  # (BANDS, 2)
    bands: np.ndarray  # (bins,)
    modes: np.ndarray  # (columns,)


@inline
def _analyse(samples: np.ndarray, first: int, signals: _Signals, offset_step: float, work: tuple, place: int) -> None:
    frame, spectrum, axis = work
    channels, size = frame.shape
    offsets, window = signals.offsets, signals.windows[0]
    for m in range(channels):
        offset = offsets[m]
        for n in range(size):
            frame[m, n] = (samples[m, np.uint64(first + n)] - offset) * window[n]
    forward(frame, spectrum, axis)
    for m in range(channels):
        offsets[m] += offset_step * spectrum[m, 0].real / (size / 2)
        if abs(offsets[m]) < 1e-12:  # silence in, exact silence out
            offsets[m] = 0
    scatter_bins(spectrum, signals.ring, place)


@inline
def _measure(
    frames: View, place: int, linear: View, steering: View, columns: np.ndarray, phases: View, bins: View
) -> None:
    """Add one frame to the speech model's measures of each bin."""
    size, last = frames.shape[2], linear.shape[0] - 1
    for tile in range(steering.shape[1]):
        x = linear[last, tile]
        bins[last, OWN, tile] += abs2(x)
        for m in range(size):
            phases[m] = frames[tile, place, m] / sqrt(abs2(frames[tile, place, m]) + 1e-30)
        for k in columns:
            summed = pair(0.0, 0.0)
            for m in range(size):
                summed += phases[m] * steering[k, tile, m]
            bins[k, OWN, tile] += abs2(linear[k, tile])
            bins[k, CROSSED, tile] += (linear[k, tile] * conj(x)).real
            bins[k, MISFIT, tile] += abs2(x) * (size * size - abs2(summed)) * (1 / (size * (size - 1)))


@inline
def _to_bands(signals: _Signals, k: int, measures: int, sums: np.ndarray) -> None:
    for measure in range(measures):
        bins = signals.bins[k, measure].reshape(-1)
        pool(bins, signals.spans, sums[k, measure].reshape(-1))
        for n in range(len(bins)):
            bins[n] = 0


@inline
def _to_bins(bands: np.ndarray, of_bin: np.ndarray, bins: np.ndarray) -> None:
    for n in range(len(of_bin)):
        bins[n] = bands[np.uint64(of_bin[n])]


@inline
def _overlap_add(block: np.ndarray, window: np.ndarray, tail: np.ndarray, out: np.ndarray) -> None:
    hop = len(out)
    for n in range(hop):
        out[n] = tail[n] + block[n] * window[n]
    for part in range(1, OVERLAP):
        before, after = tail[(part - 1) * hop :], tail[part * hop :]
        ahead, shape = block[part * hop :], window[part * hop :]
        for n in range(hop):
            before[n] = after[n] + ahead[n] * shape[n]


@kernel
def _render(
    samples: np.ndarray,  # (M, samples); the first frame ends at `end`
    end: int,
    clock: int,  # the same, in hops of the whole stream
    hops: int,
    shape: tuple[int, int, int],  # hops in a step; partitions; those that look ahead
    offset_step: float,
    signals: _Signals,
    network: Network,
    talkers: Talkers,
    shares: np.ndarray,
    odds: np.ndarray,
    out: np.ndarray,  # (columns * references, samples), written from `start`
    start: int,
) -> None:
    frames, filters, gains = complexes(signals.ring), complexes(signals.taps), reals(signals.gains)
    (tiles, depth, channels), size = frames.shape, signals.windows.shape[1]
    (step, partitions, lead), hop, last = shape, size // OVERLAP, len(signals.modes)
    references, axis = filters.shape[2] // partitions, np.ones(1, np.int64)
    columns, count = np.empty(last, np.int64), 0
    for column in range(last):
        columns[count] = column
        count += signals.modes[column] != OFF
    columns, phases = columns[:count], complex_scratch(channels)
    work = (np.empty((channels, size), np.float32), np.zeros((channels, size // 2 + LANES), np.complex64), axis)
    tiled = np.empty((2, LANES), np.float32)
    result = np.zeros((count * references, size // 2 + LANES), np.complex64)
    block, rows = np.empty((len(result) + 1, size), np.float32), np.empty(len(result), np.int64)
    for n in range(size):
        block[len(result), n] = 0
    for number in range(hops):
        now = clock + number
        newest, aligned = now % depth, (now - STRIDE * lead) % depth
        _analyse(samples, end + number * hop - size, signals, offset_step, work, newest)
        linear = complexes(signals.linear)[now % len(signals.linear)]
        for tile in range(tiles):
            linear[last, tile] = frames[tile, aligned, 0]
            for k in columns:
                linear[k, tile] = filter_band(frames[tile], newest, filters[k, tile], 0, partitions)
        if now % step != 1:  # frames that overlap by more than half add nothing
            _measure(frames, aligned, linear, complexes(signals.steering), columns, phases, reals(signals.bins))
        if now % step == 0:
            _to_bands(signals, last, 1, talkers.sums)
            for k in columns:
                _to_bands(signals, k, MEASURES, talkers.sums)
            logged = (now - STRIDE * lead) // step
            row = (logged - 1) % len(odds)
            judge(network, talkers, columns, logged, shares[row], odds[row])
            for k in columns:
                for basis in range(2 * (talkers.awake[k] > 0)):
                    _to_bins(talkers.gains[k, basis].reshape(-1), signals.bands, signals.gains[k, basis].reshape(-1))

        sounding = 0
        for position in range(count):
            k = columns[position]
            for reference in range(references):
                rows[position * references + reference] = len(result)
                if signals.modes[k] == MASKED and talkers.awake[k] == 0:
                    continue
                for tile in range(tiles):
                    y = linear[k, tile]
                    if reference:
                        y = filter_band(frames[tile], newest, filters[k, tile], reference * partitions, partitions)
                    if signals.modes[k] == MASKED:
                        y = y * gains[k, 0, tile] + (frames[tile, aligned, reference] - y) * gains[k, 1, tile]
                    reals(tiled)[0], reals(tiled)[1] = y.real, y.imag
                    for lane in range(LANES):
                        result[sounding, np.uint64(tile * LANES + lane)] = complex(tiled[0, lane], tiled[1, lane])
                rows[position * references + reference] = sounding
                sounding += 1
        if sounding:
            backward(result[:sounding], block[:sounding], axis)
        for position in range(len(rows)):
            row, at = columns[position // references] * references + position % references, start + number * hop
            _overlap_add(block[rows[position]], signals.windows[1], signals.tails[row], out[row, at : at + hop])
    tiled[0, 0] = 0  # a view does not keep its array alive


@kernel
def _steer(angular: np.ndarray, tdoa: np.ndarray, steering: np.ndarray) -> None:
    frequencies, out = reals(angular), complexes(steering)
    for tile in range(out.shape[0]):
        for m in range(out.shape[1]):
            out[tile, m] = cis(frequencies[tile] * tdoa[m])


class Renderer:
    """Each of the model's columns has a row of output for each of the first `references` microphones."""

    def __init__(self, framing: Framing, microphones: int, references: int, model: SpeechModel, kept: int = 1) -> None:
        """The last `kept` frames of the linear outputs stay in `signals`, for training."""
        self._framing, self._model, columns = framing, model, len(model.talkers.awake)
        size, rate = OVERLAP * framing.hop, framing.rate
        tiles, spans = tile_count(size // 2), band_spans(rate, size)
        hertz = np.arange(tiles * LANES) * rate / size
        self._angular = to_tiles(2 * np.pi * hertz)
        # Bins above the highest band take its gains; at a low rate that is the highest that has any bins.
        bands = np.minimum(band_of(hertz), np.count_nonzero(spans[:, 0] < spans[:, 1]) - 1)
        self.signals = _Signals(
            frame_windows(framing.hop),
            zeros(microphones),
            zeros(tiles, STRIDE * framing.taps, microphones, 2, LANES),
            zeros(columns, tiles, references * framing.taps, microphones, 2, LANES),
            zeros(columns, tile_count(int(spans[BANDS - 1, 1])), microphones, 2, LANES),
            zeros(kept, columns + 1, tiles, 2, LANES),
            zeros(columns + 1, MEASURES, tile_count(int(spans[BANDS - 1, 1])), LANES),
            zeros(columns, 2, tiles, LANES),
            zeros(columns * references, size),
            spans,
            bands,
            np.zeros(columns, np.int64),
        )
        self._shape = (framing.step // framing.hop, framing.taps, framing.lead)
        self._offset_step = 1 - math.exp(-framing.hop / rate / _OFFSET_SECONDS)

    def switch_on(self, column: int, tdoa: np.ndarray, mode: int) -> None:
        """Render `column`, whose taps have been written, from the next hop on."""
        _steer(self._angular, tdoa, self.signals.steering[column])
        self.signals.modes[column] = mode

    def switch_off(self, column: int) -> None:
        signals = self.signals
        signals.modes[column] = OFF
        signals.bins[column] = signals.gains[column] = signals.tails.reshape(len(signals.modes), -1)[column] = 0

    def process(self, samples: np.ndarray, end: int, clock: int, hops: int, out: np.ndarray, start: int) -> None:
        """Render `hops` frames into `out`[:, start:]. The first ends at `end` in `samples`, and at hop `clock`."""
        model = self._model
        _render(
            samples, end, clock, hops, self._shape, self._offset_step, self.signals, model.network, model.talkers,
            model.shares, model.odds, out, start,
        )  # fmt: skip
