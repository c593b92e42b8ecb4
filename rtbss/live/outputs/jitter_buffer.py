"""Carries audio from the worker to an output device, at a short and steady delay."""

import math
from collections import deque

import numpy as np

from rtbss.dsp.async_resampler import AsyncResampler
from rtbss.dsp.limiter import Limiter
from rtbss.io.ring import Ring
from rtbss.live.devices.clock import Clock, Drift, Lockstep
from rtbss.live.outputs.player import Player, Report, Schedule

CAPACITY_SECONDS = 4.0
SETTLING_SECONDS = 1.5  # the devices' rhythm is being learnt, and gaps are not dropouts
QUICK_SECONDS = 0.05  # the window of the clock that shows when the device itself ran dry
SLACK_SECONDS = 0.003  # the delay may be this far from its target before audio is cut or padded
DEAD_BAND_SECONDS = 0.0004  # drift is left alone until it has moved the delay so far
RAISE_GAPS, RAISE_SECONDS = 3, 10.0  # so many gaps within so long double the jitter margin
LOWER_SECONDS = 60.0  # so long with none halves it again
MOST_MARGIN = 0.25  # seconds
LONG_BURST = 1.5  # jitter margins: a server's cycle that is this long leaves time to wait for the worker


class JitterBuffer:
    """The worker's end. The device's thread uses `player` alone.

    Each frame is played a fixed time after its capture: one of the input's bursts, plus a jitter margin for the worker.
    That holds however the two devices' bursts slide past each other. When audio is late all the same, as much is
    skipped once it arrives, so a hiccup neither adds delay nor shifts what follows.

    Where a server runs both devices in one long cycle, and its stream `may_wait`, a burst goes out in the cycle in
    which it came, and the server's own queue is the jitter margin.
    """

    def __init__(self, rate_in: int, rate_out: int, channels: int, margin: float, may_wait: bool = False) -> None:
        self.gaps = 0
        self.lost = 0  # output frames that were skipped or did not fit
        self._rate, self._may_wait = rate_out, may_wait
        self._margin = self._least_margin = margin  # seconds
        self._resampler = AsyncResampler(rate_in, rate_out, channels)
        self._limiter = Limiter(rate_out, channels)
        self._ring = Ring(round((CAPACITY_SECONDS + 2 * margin) * rate_out), channels)
        self.player = Player(self._ring, rate_out, channels)
        # Long buffers mean few callbacks and so rougher clocks, but also room to let the delay wander.
        self._slack = max(SLACK_SECONDS, 0.75 * margin)
        self._supply = Clock(rate_out)
        self._offset: int | None = None
        self._burst = 0.0  # seconds
        self._settled_at = math.inf
        self._recent_gaps: deque[float] = deque(maxlen=RAISE_GAPS)
        self._calm_since = 0.0
        self._stalled_at = -math.inf  # when the callback itself was last late
        self._skip_is_due = False  # a gap has been counted, and the skip that makes up for it is still to come
        self._idle = True  # the next audio begins a new run, with a schedule of its own
        self._forget_device()

    @property
    def delay(self) -> float:
        """Seconds from a frame's capture to its handing over."""
        return self._margin / 2 if self._waits else self._burst + self._margin

    @property
    def _waits(self) -> bool:
        return self._may_wait and self._lockstep.holds and self._burst > LONG_BURST * self._margin

    def write(self, block: np.ndarray, captured: float) -> None:
        """Queue `block` (samples, channels), whose last sample arrived from its device at time `captured`."""
        self._read_reports()
        audio = self._limiter.process(self._resampler.process(block, self._drift.speed))
        if len(audio) > self._ring.capacity - len(self._ring):
            self.lost += len(audio)
            return
        if self._idle:
            self._supply, self._offset = Clock(self._rate, self._ring.written), None
            self._settled_at, self._idle = captured + SETTLING_SECONDS, False
        settled = captured > self._settled_at
        if self._supply.tick(len(audio), captured) and self._demand.windows and settled and not self._waits:
            self._drift.update(self._demand.windows[-1] - self._supply.windows[-1])
        if not settled:
            self._burst = self._supply.burst
        self._lockstep.supply(captured, self._burst, self._demand.burst, settled)
        self._schedule(settled, captured)  # first, or the player would take the audio after a pause for late
        self._ring.write(audio)
        if self._may_wait:
            self.player.fed.set()

    def flush(self) -> None:
        """Say that nothing more is coming for now, so that running dry is no dropout."""
        self._read_reports()
        self._idle = True

    def _forget_device(self) -> None:
        self._demand = Clock(self._rate)
        # The device's clock again, on short windows: too noisy to show drift, but soon showing that it ran dry.
        self._pace = Clock(self._rate, window=QUICK_SECONDS + 2 * self._least_margin)
        self._drift, self._lockstep = Drift(max(DEAD_BAND_SECONDS, self._least_margin / 20)), Lockstep()
        self._idle = True

    def _schedule(self, settled: bool, now: float) -> None:
        if self._margin > self._least_margin and now - self._calm_since > LOWER_SECONDS:
            self._margin, self._calm_since = max(self._margin / 2, self._least_margin), now
        if math.isinf(self._pace.origin):  # the device has not asked for anything yet
            self.player.schedule = None
            return
        best = round((self.delay + self._supply.origin - self._pace.origin) * self._rate)
        if self._offset is None or abs(best - self._offset) > self._slack / (1 if settled else 4) * self._rate:
            self._offset = best
        self.player.schedule = Schedule(self._offset, self._burst + self._margin / 2 if self._waits else 0.0)

    def _read_reports(self) -> None:
        while not self.player.reports.empty():
            if report := self.player.reports.get():
                self._time(report)
                self._count(report)
            else:
                self._forget_device()

    def _time(self, report: Report) -> None:
        now, pace = report.time, self._pace
        self._lockstep.ask(now, self._burst)
        for clock in (self._demand, pace):
            clock.frames = report.start
            clock.tick(report.frames, now)
        if now - pace.frames / self._rate - pace.origin > pace.burst + self._least_margin:
            self._stalled_at = now

    def _count(self, report: Report) -> None:
        settled = report.time > self._settled_at and not self._idle
        if report.skipped:
            self.lost += report.skipped * settled
            if self._skip_is_due:
                self._note_lateness(report.time)
            else:
                self.gaps += settled  # the device itself ran dry, or the jitter margin has shrunk
            self._skip_is_due = False
        if report.ran_dry and settled:
            self.gaps, self._skip_is_due = self.gaps + 1, True

    def _note_lateness(self, now: float) -> None:
        """Only a late worker calls for more margin. None helps against lost input, or a stall of the whole machine."""
        if now - self._stalled_at < 2 * QUICK_SECONDS:
            return
        self._calm_since = now
        self._recent_gaps.append(now)
        if len(self._recent_gaps) == RAISE_GAPS and now - self._recent_gaps[0] < RAISE_SECONDS:
            self._margin = max(min(2 * self._margin, MOST_MARGIN), self._margin)
            self._recent_gaps.clear()
