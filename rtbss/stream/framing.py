"""Every length that the engine works with, in samples, derived from seconds and hertz."""

from dataclasses import dataclass
from functools import cached_property

from scipy.fft import prev_fast_len

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.stft import frame_size
from rtbss.dsp.subband import OVERLAP, STRIDE
from rtbss.dsp.tiles import tile_count
from rtbss.speech.bands import FRAME_SECONDS, STEP_SECONDS
from rtbss.tracking.onsets import ALL_ONSETS
from rtbss.tracking.tdoa import TdoaDetector

LONG_FRAME_SECONDS = 0.256  # long enough to hold most of a room's response
LONGEST_SEGMENT_SECONDS = 0.25
FRAMES_PER_SEGMENT = 3
FILTER_TAIL_SECONDS = 0.128
LONGEST_LEAD_SECONDS = 0.096
LONGEST_HOLD_SECONDS = 0.128
SMOOTHING_HOP_SECONDS = (0.128, 0.096, 0.064)  # the longest is taken that leaves its model two frames to look ahead
ONSET_BAND_HERTZ = 8000
LEARNED_BAND_HERTZ = 24000  # what lies above is left to the speech model's gains
_PART_WORK, _MOST_PARTS = 4000, 20


@dataclass(frozen=True)
class Framing:
    rate: int
    hop: int  # of the output frames; everything else happens at a multiple of it
    step: int  # between the speech model's frames
    lead: int  # filter taps that look ahead of the present output frame
    taps: int
    hold: int  # for which rendered audio waits, so that a new talker has an id before their first word goes out
    delay: int  # for which it waits for the smoother instead
    smoothing_hop: int  # of the smoother's frames; 0 where there is no time for them
    segment: int
    long_frame: int
    learned_tiles: int  # of the long frame, from 0 Hz up
    onset_frame: int
    onset_tiles: int
    work: int  # of one update, in proportion to its time

    @classmethod
    def choose(cls, rate: int, microphones: int, latency_ms: float) -> Framing:
        allowed = int(latency_ms * rate / 1000)
        hop = prev_fast_len(int(min(allowed, FRAME_SECONDS * rate)) // OVERLAP, real=True)
        long_frame = frame_size(LONG_FRAME_SECONDS, rate)
        onset_frame = frame_size(FRAME_SECONDS, rate)
        spacing = STRIDE * hop
        step = hop * max(round(STEP_SECONDS * rate / hop), 1)
        # Spare latency goes first to what gains most from it.
        spare = allowed - OVERLAP * hop
        lead = min(spare, round(LONGEST_LEAD_SECONDS * rate)) // spacing
        spare -= lead * spacing
        hops = [hop * round(seconds * rate / hop) for seconds in SMOOTHING_HOP_SECONDS]
        smoothing = next((long for long in hops if spare >= (OVERLAP + 1 + 2 * (long > hops[-1])) * long), 0)
        hold = 0 if smoothing else min(spare, round(LONGEST_HOLD_SECONDS * rate)) // hop * hop
        tiles = min(tile_count(round(LEARNED_BAND_HERTZ * long_frame / rate)), long_frame // 2 // LANES)
        return cls(
            rate=rate,
            hop=hop,
            step=step,
            lead=lead,
            hold=hold,
            delay=spare // smoothing * smoothing if smoothing else 0,
            smoothing_hop=smoothing,
            taps=lead + max(round(FILTER_TAIL_SECONDS * rate / spacing), 2),
            segment=int(LONGEST_SEGMENT_SECONDS * rate) // (FRAMES_PER_SEGMENT * step) * FRAMES_PER_SEGMENT * step,
            long_frame=long_frame,
            learned_tiles=tiles,
            onset_frame=onset_frame,
            onset_tiles=round(min(rate / 2, ONSET_BAND_HERTZ) * onset_frame / rate) // LANES,
            work=tiles * (microphones**2 + 8),
        )

    def tdoa_detector(self, microphones: int, stretch: int | None = None, interest: int = ALL_ONSETS) -> TdoaDetector:
        """One that takes `stretch` samples at a time; by default a long hop."""
        shape = (self.onset_frame, self.onset_tiles, stretch or self.long_hop, self.step)
        return TdoaDetector(self.rate, microphones, *shape, interest)

    @cached_property
    def parts(self) -> int:
        """The bands into which an update is cut, so that no hop takes long."""
        return min(-(-self.work // _PART_WORK), _MOST_PARTS)

    @cached_property
    def latency(self) -> int:
        return self.first_latency + self.delay

    @cached_property
    def first_latency(self) -> int:
        """That of the renderer's output, as it is held."""
        return OVERLAP * self.hop + self.lag + self.hold

    @cached_property
    def long_hop(self) -> int:
        return self.segment // FRAMES_PER_SEGMENT

    @cached_property
    def seconds(self) -> float:
        """The length of a segment."""
        return self.segment / self.rate

    @cached_property
    def past(self) -> int:
        """The samples from before a segment that are still needed."""
        return max(self.long_frame, self.latency) + self.segment

    @cached_property
    def lag(self) -> int:
        """The samples by which the speech model's verdicts on the talkers trail the input."""
        return STRIDE * self.lead * self.hop

    @cached_property
    def hops(self) -> int:
        """In a segment."""
        return self.segment // self.hop
