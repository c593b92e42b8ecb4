"""The audio path: short frames in, through each track's linear filter and the speech model's gains, and out.

After the tracks' columns comes one more, for a newcomer who has no track yet. It puts out the microphone under
speech presence, while someone speaks and no track claims it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtbss.dsp.frames import backward, forward, scatter_bins, transform_frame
from rtbss.dsp.simd.jit import inline, kernel, specialised, subroutine
from rtbss.dsp.simd.lanes import LANES, Lanes, abs2, cis, conj, pair, sqrt
from rtbss.dsp.simd.views import View, complex_scratch, complexes, reals
from rtbss.dsp.stft import hann
from rtbss.dsp.subband import OVERLAP, STRIDE, filter_band, frame_windows
from rtbss.dsp.tiles import tile_count, to_tiles, zeros
from rtbss.speech.bands import BANDS, band_of, band_spans, pool
from rtbss.speech.model import Log, SpeechModel
from rtbss.speech.network import Network
from rtbss.speech.presence import SHARE, Listener, Presence, listen
from rtbss.speech.talker import (
    CROSSED,
    GAINS,
    MEASURES,
    MISFIT,
    ON_MICROPHONE,
    ON_OUTPUT,
    ON_REST,
    OWN,
    REST,
    SPEAKING,
    Talkers,
    judge,
)
from rtbss.stream.framing import Framing

_OFFSET_SECONDS = 0.15  # over which each microphone's DC offset is averaged
_LOWEST_HERTZ = 80  # of any voice; mains hum and rumble lie below
_NEWCOMER = 0.7  # the probability of a newcomer's speech from which it is put out
OFF, MASKED, LINEAR, WAITING = range(4)  # what a column puts out; the newcomer's is WAITING while it is silent


class _Signals(NamedTuple):
    windows: np.ndarray
    offsets: np.ndarray  # (M,) DC
    ring: np.ndarray  # (tiles, frames, M, 2, LANES)
    taps: np.ndarray  # (columns, tiles, references * partitions, M, 2, LANES)
    steering: np.ndarray  # (columns, tiles of speech, M, 2, LANES): undoes each track's TDOA
    linear: np.ndarray  # (kept hops, columns + 2, tiles, 2, LANES): at the first microphone each y, then x and r
    bins: np.ndarray  # (columns + 1, MEASURES, tiles, LANES): the measures, summed over a step
    gains: np.ndarray  # (columns + 1, GAINS, tiles, LANES)
    tails: np.ndarray  # ((columns + 1) * references, frame): the overlap-add
    spans: np.ndarray  # (BANDS, 2)
    bands: np.ndarray  # (bins,)
    voiced: np.ndarray  # (tiles, LANES): 0 in the bins below any voice, where only the linear output passes
    modes: np.ndarray  # (columns + 1,)
    onsets: np.ndarray  # (tiles of speech, steps in a long hop, M, 2, LANES): the frames for presence and detection
    onset_window: np.ndarray


class _Scratch(NamedTuple):
    frame: np.ndarray  # (M, frame)
    spectrum: np.ndarray  # (M, bins + LANES)
    onset_frame: np.ndarray
    onset_spectrum: np.ndarray
    linear: np.ndarray  # at another microphone
    results: np.ndarray  # (rows, bins + LANES)
    blocks: np.ndarray  # (rows + 1, frame); the last stays silent
    tile: np.ndarray  # (2, LANES)
    columns: np.ndarray  # those that are switched on, and then the newcomer's
    rows: np.ndarray  # the block of each of their rows


@inline
def _analyse(
    samples: np.ndarray, first: int, signals: _Signals, offset_step: float, work: _Scratch, index: int
) -> None:
    frame, spectrum = work.frame, work.spectrum
    channels, size = frame.shape
    offsets, window = signals.offsets, signals.windows[0]
    for m in range(channels):
        offset = offsets[m]
        for n in range(size):
            frame[m, n] = (samples[m, np.uint64(first + n)] - offset) * window[n]
    forward(frame, spectrum)
    for m in range(channels):
        offsets[m] += offset_step * spectrum[m, 0].real / (size / 2)
        if abs(offsets[m]) < 1e-12:  # silence in, exact silence out
            offsets[m] = 0
    scatter_bins(spectrum, signals.ring, index)


@subroutine
def _filter(
    frames: View,
    newest: int,
    aligned: int,
    filters: View,
    columns: np.ndarray,
    reference: int,
    partitions: int,
    out: View,
) -> None:
    """Write each column's linear output at one microphone, then that microphone, and what they leave of it."""
    for tile in range(frames.shape[0]):
        rest = out[out.shape[0] - 2, tile] = frames[tile, aligned, reference]
        for k in columns:
            out[k, tile] = filter_band(frames[tile], newest, filters[k, tile], reference * partitions, partitions)
            rest -= out[k, tile]
        out[out.shape[0] - 1, tile] = rest


@inline
def _measure(
    frames: View, index: int, linear: View, steering: View, columns: np.ndarray, phases: View, bins: View
) -> None:
    """Add one frame to the speech model's measures of each bin."""
    size, last = frames.shape[2], linear.shape[0] - 2
    for tile in range(steering.shape[1]):
        x, rest = linear[last, tile], linear[last + 1, tile]
        bins[last, OWN, tile] += abs2(x)
        bins[last, REST, tile] += abs2(rest)
        for m in range(size):
            phases[m] = frames[tile, index, m] / sqrt(abs2(frames[tile, index, m]) + 1e-30)
        for k in columns:
            summed = pair(0.0, 0.0)
            for m in range(size):
                summed += phases[m] * steering[k, tile, m]
            bins[k, OWN, tile] += abs2(linear[k, tile])
            bins[k, REST, tile] += (linear[k, tile] * conj(rest)).real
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


@inline
def _hear_onsets(samples: np.ndarray, end: int, signals: _Signals, work: _Scratch, index: int) -> None:
    """At the usual latencies, the frame that has just been analysed will do."""
    if len(signals.onset_window) != signals.windows.shape[1]:
        transform_frame(samples, end, signals.onset_window, work.onset_frame, work.onset_spectrum)
    scatter_bins(work.onset_spectrum, signals.onsets, index)


@inline
def _await_newcomer(signals: _Signals, log: Log, row: int, columns: np.ndarray) -> None:
    last, chance = len(signals.modes) - 1, 1 / (1 + math.exp(-log.anyone[row]))
    for k in columns:
        chance /= 1 + math.exp(log.odds[row, k, SPEAKING])
    if signals.modes[last] != OFF:
        signals.modes[last] = MASKED if chance > _NEWCOMER else WAITING
    if signals.modes[last] == MASKED:
        _to_bins(log.presence[row, SHARE].reshape(-1), signals.bands, signals.gains[last, ON_MICROPHONE].reshape(-1))


@inline
def _put_bins(y: Lanes, tile: int, work: _Scratch, row: int) -> None:
    reals(work.tile)[0], reals(work.tile)[1] = y.real, y.imag
    for lane in range(LANES):
        work.results[row, np.uint64(tile * LANES + lane)] = complex(work.tile[0, lane], work.tile[1, lane])


@kernel
def _render(
    samples: np.ndarray,  # (M, samples); the first frame ends at `end`
    end: int,
    clock: int,  # the same, in hops of the whole stream
    hops: int,
    shape: tuple[int, int, int],  # hops in a step; partitions; those that look ahead
    offset_step: float,
    signals: _Signals,
    work: _Scratch,
    presence: Network,
    listener: Listener,
    network: Network,
    talkers: Talkers,
    log: Log,
    out: np.ndarray,  # ((columns + 1) * references, samples), written from `start`
    start: int,
) -> None:
    frames, filters, gains = complexes(signals.ring), complexes(signals.taps), reals(signals.gains)
    (tiles, depth, channels), size = frames.shape, signals.windows.shape[1]
    (step, partitions, lead), hop, last = shape, size // OVERLAP, len(signals.modes) - 1
    references, count, silent = filters.shape[2] // partitions, 0, len(work.results)
    for column in range(last):
        work.columns[count] = column
        count += signals.modes[column] != OFF
    work.columns[count] = last
    columns, phases = work.columns[:count], complex_scratch(channels)
    for number in range(hops):
        now = clock + number
        newest, aligned = now % depth, (now - STRIDE * lead) % depth
        _analyse(samples, end + number * hop - size, signals, offset_step, work, newest)
        linear = complexes(signals.linear)[now % len(signals.linear)]
        _filter(frames, newest, aligned, filters, columns, np.int64(0), partitions, linear)
        if now % step != 1:  # frames that overlap by more than half add nothing
            _measure(frames, aligned, linear, complexes(signals.steering), columns, phases, reals(signals.bins))
        if now % step == 0:
            row, index = (now // step - 1) % len(log.anyone), (now // step - 1) % signals.onsets.shape[1]
            _hear_onsets(samples, end + number * hop, signals, work, index)
            log.anyone[row] = listen(presence, listener, complexes(signals.onsets), index, reals(log.presence)[row])
            for k in range(last):  # even odds, until the talker network has come so far
                log.odds[row, k, SPEAKING] = 0
            for k in work.columns[: count + 1]:
                _to_bands(signals, k, REST + 1 if k == last else MEASURES, talkers.sums)
            logged = (now - STRIDE * lead) // step
            row = (logged - 1) % len(log.anyone)
            judge(network, talkers, columns, logged, reals(log.presence)[row, SHARE], log.shares[row], log.odds[row])
            for k in columns:
                for basis in range(GAINS * (talkers.awake[k] > 0)):
                    _to_bins(talkers.gains[k, basis].reshape(-1), signals.bands, signals.gains[k, basis].reshape(-1))
            _await_newcomer(signals, log, row, columns)

        sounding = np.int64(0)
        for reference in range(references):
            if reference:
                linear = complexes(work.linear)
                _filter(frames, newest, aligned, filters, columns, reference, partitions, linear)
            for position in range(count + 1):
                k = work.columns[position]
                mode, work.rows[position * references + reference] = signals.modes[k], silent
                if mode == LINEAR or (mode == MASKED and (k == last or talkers.awake[k] > 0)):
                    for tile in range(tiles):
                        y = linear[k, tile]
                        if mode == MASKED:
                            more = linear[last + 1, tile] * gains[k, ON_REST, tile]
                            more += linear[last, tile] * gains[k, ON_MICROPHONE, tile]
                            y = y * gains[k, ON_OUTPUT, tile] + more * reals(signals.voiced)[tile]
                        _put_bins(y, tile, work, sounding)
                    work.rows[position * references + reference] = sounding
                    sounding += 1
        if sounding:
            backward(work.results[:sounding], work.blocks[:sounding])
        for position in range((count + 1) * references):
            row, at = work.columns[position // references] * references + position % references, start + number * hop
            block = work.blocks[work.rows[position]]
            _overlap_add(block, signals.windows[1], signals.tails[row], out[row, at : at + hop])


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
        rows, steps = (columns + 1) * references, framing.long_hop // framing.step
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
            zeros(kept, columns + 2, tiles, 2, LANES),
            zeros(columns + 1, MEASURES, tile_count(int(spans[BANDS - 1, 1])), LANES),
            zeros(columns + 1, GAINS, tiles, LANES),
            zeros(rows, size),
            spans,
            bands,
            to_tiles(1.0 * (hertz + hertz[1] / 2 > _LOWEST_HERTZ)),
            np.zeros(columns + 1, np.int64),
            zeros(framing.onset_tiles, steps, microphones, 2, LANES),
            hann(framing.onset_frame),
        )
        spectrum, onset_spectrum = (np.zeros((microphones, n // 2 + LANES), "F") for n in (size, framing.onset_frame))
        self._work = _Scratch(
            zeros(microphones, size),
            spectrum,
            zeros(microphones, framing.onset_frame),
            spectrum if size == framing.onset_frame else onset_spectrum,
            zeros(columns + 2, tiles, 2, LANES),
            np.zeros((rows, size // 2 + LANES), np.complex64),
            zeros(rows + 1, size),
            zeros(2, LANES),
            np.zeros(columns + 1, np.int64),
            np.zeros(rows, np.int64),
        )
        self.presence = Presence(rate, framing.onset_frame, framing.onset_tiles, steps)
        self._shape = (framing.step // framing.hop, framing.taps, framing.lead)
        self._kernel: Callable[..., None] | None = None
        self._offset_step = 1 - math.exp(-framing.hop / rate / _OFFSET_SECONDS)

    def switch_on(self, column: int, tdoa: np.ndarray, mode: int) -> None:
        """Render `column`, whose taps have been written, from the next hop on."""
        _steer(self._angular, tdoa, self.signals.steering[column])
        self.signals.modes[column] = mode

    def is_on(self, column: int) -> bool:
        return bool(self.signals.modes[column] != OFF)

    def await_newcomers(self) -> None:
        self.signals.modes[-1] = WAITING

    def switch_off(self, column: int) -> None:
        signals = self.signals
        signals.modes[column] = OFF
        signals.bins[column] = signals.gains[column] = signals.tails.reshape(len(signals.modes), -1)[column] = 0

    def process(self, samples: np.ndarray, end: int, clock: int, hops: int, out: np.ndarray, start: int) -> None:
        """Render `hops` frames into `out`[:, start:]. The first ends at `end` in `samples`, and at hop `clock`.

        Both arrays must be C-contiguous float32.
        """
        model, presence = self._model, self.presence
        arguments = (
            samples, end, clock, hops, self._shape, self._offset_step, self.signals, self._work, presence.network,
            presence.listener, model.network, model.talkers, model.log, out, start,
        )  # fmt: skip
        self._kernel = self._kernel or specialised(_render, *arguments)
        self._kernel(*arguments)
