"""The audio path: short frames in, filtered and masked, one stream for each source out."""

import math

import numpy as np

from rtbss.dsp.frames import backward, forward, gather_bins, scatter_bins
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.simd.views import complexes, reals
from rtbss.dsp.subband import OVERLAP, STRIDE, filter_band, frame_windows, partition, partition_windows
from rtbss.dsp.tiles import tile_count, zeros
from rtbss.stream.framing import Framing
from rtbss.stream.postfilter import LEAK, mask_settings, post_filter, restore_levels
from rtbss.stream.tuning import Tuning
from rtbss.tracking.track import Source

_OFFSET_SECONDS = 0.15  # over which each microphone's DC offset is averaged


@kernel
def _render(
    samples: np.ndarray,  # (M, samples); the first frame ends at `end`
    end: int,
    windows: np.ndarray,
    offsets: np.ndarray,  # (M,) DC
    offset_step: float,
    ring: np.ndarray,  # (tiles, frames, M, 2, LANES)
    newest: int,
    taps: np.ndarray,  # (tiles, rows * partitions, M, 2, LANES)
    powers: np.ndarray,  # (tiles, 2, sources, LANES)
    levels: np.ndarray,  # (2, sources)
    settings: np.ndarray,  # the post-filter's
    bands: np.ndarray,  # (tiles, rows, 2, LANES)
    tails: np.ndarray,  # (rows, frame): the overlap-add
    columns: np.ndarray,  # (rows,): where each goes in `out`
    out: np.ndarray,  # (any, samples), written from `start` for `hops` hops
    start: int,
    hops: int,
) -> int:
    frames, filters, smoothed, outputs = complexes(ring), complexes(taps), reals(powers), complexes(bands)
    tiles, depth, channels = frames.shape
    rows, size = tails.shape
    hop, partitions = size // OVERLAP, depth // STRIDE
    frame, block = np.empty((channels, size), np.float32), np.empty((rows, size), np.float32)
    spectrum = np.zeros((channels, size // 2 + LANES), np.complex64)
    result = np.zeros((rows, size // 2 + LANES), np.complex64)
    axis = np.ones(1, np.int64)
    cues = np.empty((tiles + 1, smoothed.shape[2]), np.float32)
    for step in range(hops):
        first = end + step * hop - size
        for m in range(channels):
            offset = offsets[m]
            for n in range(size):
                frame[m, n] = (samples[m, np.uint64(first + n)] - offset) * windows[0, n]
        forward(frame, spectrum, axis)
        for m in range(channels):
            offsets[m] += offset_step * spectrum[m, 0].real / (size / 2)
            if abs(offsets[m]) < 1e-12:  # silence in, exact silence out
                offsets[m] = 0
        newest = (newest + 1) % depth
        scatter_bins(spectrum, ring, newest)
        if rows == 0:
            continue
        for tile in range(tiles):
            for row in range(rows):
                outputs[tile, row] = filter_band(frames[tile], newest, filters[tile], row * partitions, partitions)
        if settings[LEAK] < 1 and smoothed.shape[2] > 1:
            post_filter(outputs, smoothed, cues, settings)
            restore_levels(outputs, levels, settings)
        gather_bins(bands, result)
        backward(result, block, axis)
        for row in range(rows):
            column = np.uint64(columns[row])
            for n in range(hop):
                out[column, np.uint64(start + step * hop + n)] = tails[row, n] + block[row, n] * windows[1, n]
            for part in range(1, OVERLAP):
                for n in range(hop):
                    later = np.uint64(part * hop + n)
                    block[row, later] = tails[row, later] + block[row, later] * windows[1, later]
            for n in range(size - hop):
                tails[row, n] = block[row, np.uint64(hop + n)]
    return newest


class Renderer:
    """`references` has an entry for each microphone to be written: its row within a slot's `width` output rows."""

    def __init__(
        self, framing: Framing, microphones: int, references: list[int], width: int, linear: bool, tuning: Tuning
    ) -> None:
        self._framing, self._references, self._width = framing, references, width
        self._windows = frame_windows(framing.hop)
        self._partition_windows = partition_windows(framing.hop, framing.taps, framing.long_frame)
        self._tiles = tile_count(OVERLAP * framing.hop // 2)
        self._ring, self._newest = zeros(self._tiles, STRIDE * framing.taps, microphones, 2, LANES), 0
        self._offsets = zeros(microphones)
        self._offset_step = 1 - math.exp(-framing.hop / framing.rate / _OFFSET_SECONDS)
        self._settings = mask_settings(framing.rate, OVERLAP * framing.hop, framing.hop, linear, tuning)
        self._tails = zeros(0, OVERLAP * framing.hop)
        self.seats: dict[Source, tuple[int, int]] = {}  # the id and slot under which each is written
        self._taps = self._staged = zeros(self._tiles, 0, *self._ring.shape[2:])
        self._rearrange({})

    def stage(self, response: np.ndarray, row: int, rows: int) -> None:
        """Prepare one of the next `rows` filters, ordered by reference and then source, from (tiles, M, 2, LANES)."""
        framing = self._framing
        if self._staged.shape[1] != rows * framing.taps:
            self._staged = zeros(self._tiles, rows * framing.taps, *self._ring.shape[2:])
        response = np.ascontiguousarray(response)
        partition(response, framing.long_frame, framing.lead, self._partition_windows, self._staged, row)

    def switch(self, sources: list[Source]) -> None:
        """Use the staged filters, which are those of `sources`, from the next hop on."""
        self._taps, self._staged = self._staged, self._taps  # with no sources, neither is read
        seats = {source: (source.id, source.slot) for source in sources}
        if list(seats.items()) != list(self.seats.items()):
            self._rearrange(seats)

    def _rearrange(self, seats: dict[Source, tuple[int, int]]) -> None:
        references, size = len(self._references), self._tails.shape[1]
        before = dict(zip(self.seats, self._tails.reshape(references, -1, size).swapaxes(0, 1), strict=True))
        tails = zeros(references, len(seats), size)
        for k, source in enumerate(seats):
            tails[:, k] = before.get(source, 0)
        self.seats, self._tails = seats, tails.reshape(-1, size)
        columns = [slot * self._width + reference for reference in self._references for _, slot in seats.values()]
        self._columns = np.array(columns, np.int64)
        self._powers = zeros(self._tiles, 2, len(seats), LANES)
        self._levels = zeros(2, len(seats))
        self._bands = zeros(self._tiles, len(columns), 2, LANES)

    def process(self, samples: np.ndarray, end: int, out: np.ndarray, start: int, hops: int) -> None:
        """Render `hops` frames of `samples`, the first of which ends at `end`, into `out`[:, start:]."""
        self._newest = _render(
            samples, end, self._windows, self._offsets, self._offset_step, self._ring, self._newest, self._taps,
            self._powers, self._levels, self._settings, self._bands, self._tails, self._columns, out, start, hops,
        )  # fmt: skip
