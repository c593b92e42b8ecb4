"""Every length that the engine works with, in samples, derived from seconds and hertz."""

from dataclasses import dataclass

from scipy.fft import prev_fast_len

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.stft import frame_size
from rtbss.dsp.subband import OVERLAP, STRIDE
from rtbss.dsp.tiles import tile_count
from rtbss.tracking.tdoa import TdoaDetector

LONG_FRAME_SECONDS = 0.256  # long enough to hold most of a room's response
ONSET_FRAME_SECONDS = 0.032  # short enough that the direct sound leads it
LONGEST_OUTPUT_FRAME_SECONDS = 0.128
LONGEST_SEGMENT_SECONDS = 0.25
FRAMES_PER_SEGMENT = 3
FILTER_TAIL_SECONDS = 0.128
ONSET_BAND_HERTZ = 8000
LEARNED_BAND_HERTZ = 24000  # what lies above is shared out by the sources' relevance
_PART_WORK, _MOST_PARTS = 4000, 20


@dataclass(frozen=True)
class Framing:
    rate: int
    hop: int  # of the output frames; everything else happens at a multiple of it
    lead: int  # filter taps that look ahead of the present output frame
    taps: int
    segment: int
    long_frame: int
    learned_tiles: int  # of the long frame, from 0 Hz up
    onset_frame: int
    onset_tiles: int
    work: int  # of one update, in proportion to its time

    @classmethod
    def choose(cls, rate: int, microphones: int, latency_ms: float) -> "Framing":
        allowed = int(latency_ms * rate / 1000)
        hop = prev_fast_len(int(min(allowed, LONGEST_OUTPUT_FRAME_SECONDS * rate)) // OVERLAP, real=True)
        long_frame = frame_size(LONG_FRAME_SECONDS, rate)
        onset_frame = frame_size(ONSET_FRAME_SECONDS, rate)
        spacing = STRIDE * hop
        lead = (allowed - OVERLAP * hop) // spacing
        tiles = min(tile_count(round(LEARNED_BAND_HERTZ * long_frame / rate)), long_frame // 2 // LANES)
        return cls(
            rate=rate,
            hop=hop,
            lead=lead,
            taps=lead + max(round(FILTER_TAIL_SECONDS * rate / spacing), 2),
            segment=int(LONGEST_SEGMENT_SECONDS * rate) // (FRAMES_PER_SEGMENT * hop) * FRAMES_PER_SEGMENT * hop,
            long_frame=long_frame,
            learned_tiles=tiles,
            onset_frame=onset_frame,
            onset_tiles=round(min(rate / 2, ONSET_BAND_HERTZ) * onset_frame / rate) // LANES,
            work=tiles * (microphones**2 + 8),
        )

    def tdoa_detector(self, microphones: int, stretch: int | None = None) -> TdoaDetector:
        """One that takes `stretch` samples at a time; by default a long hop."""
        return TdoaDetector(self.rate, microphones, self.onset_frame, self.onset_tiles, stretch or self.long_hop)

    @property
    def parts(self) -> int:
        """The bands into which an update is cut, so that no hop takes long."""
        return min(-(-self.work // _PART_WORK), _MOST_PARTS)

    @property
    def latency(self) -> int:
        return (OVERLAP + STRIDE * self.lead) * self.hop

    @property
    def long_hop(self) -> int:
        return self.segment // FRAMES_PER_SEGMENT

    @property
    def seconds(self) -> float:
        """The length of a segment."""
        return self.segment / self.rate

    @property
    def past(self) -> int:
        """The samples from before a segment that an update reaches back to, after its first long hop."""
        return max(self.long_frame + self.long_hop, self.latency)
