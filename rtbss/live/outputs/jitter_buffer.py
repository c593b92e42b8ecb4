"""Carries audio from the worker to an output card's callback, at a short and steady delay."""

import math
import threading
from collections import deque

import numpy as np

from rtbss.dsp.async_resampler import AsyncResampler
from rtbss.dsp.limiter import Limiter
from rtbss.io.ring import Ring
from rtbss.live.devices.clock import Clock, Drift, Lockstep

CAPACITY_SECONDS = 4.0
FADE_SECONDS = 0.002
SETTLING_SECONDS = 1.5  # the cards' rhythm is being learnt, and gaps are not dropouts
QUICK_SECONDS = 0.05
SLACK_SECONDS = 0.003  # the delay may be this far from its target before audio is cut or padded
DEAD_BAND_SECONDS = 0.0004  # drift is left alone until it has moved the delay so far
RAISE_GAPS, RAISE_SECONDS = 3, 10.0  # so many gaps within so long double the cushion
LOWER_SECONDS = 60.0  # so long with none halves it again
MOST_CUSHION = 0.25
LONG_BURST = 1.5  # cushions: a callback that may wait this long for the worker needs no audio in hand


class JitterBuffer:
    """The worker calls `write` and the callback `read`.

    Each frame is played a fixed time after its capture: one of the input's bursts, plus a cushion for the worker.
    That holds however the two cards' bursts slide past each other. When audio is late all the same, as much is
    skipped once it arrives, so a hiccup neither adds delay nor shifts what follows.

    Where a server runs both cards in one long cycle, and the callback `may_wait`, a burst goes out in the cycle in
    which it came: the callback waits for the worker, and the server's own queue is the cushion.
    """

    def __init__(self, rate_in: int, rate_out: int, channels: int, cushion: float, may_wait: bool = False) -> None:
        self.gaps = 0
        self._rate = rate_out
        self._cushion = self._least_cushion = cushion  # seconds
        self._resampler = AsyncResampler(rate_in, rate_out, channels)
        self._limiter = Limiter(rate_out, channels)
        self._ring = Ring(round((CAPACITY_SECONDS + 2 * cushion) * rate_out), channels)
        self._supply, self._demand = Clock(rate_out), Clock(rate_out)
        # Long buffers mean few callbacks and so rougher clocks, but also room to let the delay wander.
        self._slack = max(SLACK_SECONDS, 0.75 * cushion)
        self._drift = Drift(max(DEAD_BAND_SECONDS, cushion / 20))
        # The card's clock again, on short windows: these are too noisy to show drift, but soon show that it ran dry.
        self._pace = Clock(rate_out, window=QUICK_SECONDS + 2 * cushion)
        self._overflow = self._skipped = 0  # frames lost by the worker, and by the callback
        self._fade = np.linspace(0, 1, round(FADE_SECONDS * rate_out), dtype=np.float32)[:, None]
        self._last = np.zeros(channels, np.float32)
        self._offset: int | None = None  # the card's frame count less the ring's, as it should be
        self._burst = 0.0  # seconds
        self._settled_at = math.inf
        self._resting = self._broken = True
        self._recent_gaps: deque[float] = deque(maxlen=RAISE_GAPS)
        self._calm_since = 0.0
        self._stalled_at = -math.inf  # when the callback itself was last late
        self._awaited = False  # a gap has been counted, and the skip that makes up for it is still to come
        self._may_wait, self._lockstep, self._fed = may_wait, Lockstep(), threading.Condition()
        self._gave_up_at = -math.inf  # when the callback last waited in vain

    @property
    def lost(self) -> int:
        """Output frames that were skipped or did not fit."""
        return self._overflow + self._skipped

    @property
    def delay(self) -> float:
        """Seconds from a frame's capture to its handing over."""
        return self._cushion / 2 if self._waits else self._burst + self._cushion

    @property
    def _waits(self) -> bool:
        return self._may_wait and self._lockstep.holds and self._burst > LONG_BURST * self._cushion

    def write(self, block: np.ndarray, captured: float) -> None:
        """Queue `block` (samples, channels), whose last sample arrived from its card at time `captured`."""
        audio = self._limiter.process(self._resampler.process(block, self._drift.speed))
        if self._resting:
            self._supply, self._offset = Clock(self._rate, self._ring.written), None
            self._settled_at = captured + SETTLING_SECONDS
        settled = captured > self._settled_at
        if not self._ring.write(audio):
            self._overflow += len(audio)
        elif self._supply.tick(len(audio), captured) and self._demand.windows and settled and not self._waits:
            self._drift.update(self._demand.windows[-1] - self._supply.windows[-1])
        if not settled:
            self._burst = self._supply.burst
        self._lockstep.supply(captured, self._burst, self._demand.burst, settled)
        self._resting = False
        with self._fed:
            self._fed.notify()

    def rest(self) -> None:
        """Say that nothing more is coming for now, so that running dry is no dropout."""
        self._resting = True

    def read(self, out: np.ndarray, now: float) -> None:
        """Fill `out` (frames, channels) for the card."""
        frames, ring, settled = len(out), self._ring, now > self._settled_at
        behind = self._demand.frames - ring.taken
        self._lockstep.ask(now, self._burst)
        if self._waits:  # a wait for the worker does not make the card late, and may not make it seem early
            now = min(now, max(self._lockstep.asked, self._pace.origin + (self._pace.frames + frames) / self._rate))
        self._pace.tick(frames, now)
        if now - self._pace.frames / self._rate - self._pace.origin > self._pace.burst + self._least_cushion:
            self._stalled_at = now
        self._demand.tick(frames, now)
        late = behind - self._aim(settled, now) if not self._resting else 0
        if self._waits and not self._resting and now - self._gave_up_at > 2 * QUICK_SECONDS:
            self._wait_for(frames + late, now)
        if 0 < late <= len(ring) - frames:
            ring.skip(late)
            self._skipped += late * settled
            if self._awaited:
                self._note_lateness(now)
            else:
                self.gaps += settled  # the card itself ran dry, or the cushion has shrunk
            self._awaited, self._broken = False, True
        first = min(max(-late, 0), frames)  # audio that is early waits
        block = ring.read(frames - first)
        last = first + len(block)
        if first:
            self._fade_out(out[:first], self._last)
        if len(block):
            out[first:last] = block
            if self._broken:
                self._join(out[first:last], out[first - 1] if first else self._last)
            self._broken = False
        if last < frames:
            if settled and not (self._broken or self._resting):
                self.gaps, self._awaited = self.gaps + 1, True
            self._fade_out(out[last:], out[last - 1] if last else self._last)
        self._last = out[-1].copy()

    def _wait_for(self, frames: int, now: float) -> None:
        with self._fed:
            if not self._fed.wait_for(lambda: len(self._ring) >= frames, self._burst + self._cushion / 2):
                self._gave_up_at = now
                self._note_lateness(now)

    def _aim(self, settled: bool, now: float) -> int:
        if self._cushion > self._least_cushion and now - self._calm_since > LOWER_SECONDS:
            self._cushion, self._calm_since = max(self._cushion / 2, self._least_cushion), now
        best = round((self.delay + self._supply.origin - self._pace.origin) * self._rate)
        offset = self._offset
        if offset is None or abs(best - offset) > (self._slack if settled else self._slack / 4) * self._rate:
            offset = self._offset = best
        return offset

    def _note_lateness(self, now: float) -> None:
        """Only a late worker calls for more cushion. None helps against lost input, or a stall of the whole machine."""
        if now - self._stalled_at < 2 * QUICK_SECONDS:
            return
        self._calm_since = now
        self._recent_gaps.append(now)
        if len(self._recent_gaps) == RAISE_GAPS and now - self._recent_gaps[0] < RAISE_SECONDS:
            self._cushion = max(min(2 * self._cushion, MOST_CUSHION), self._cushion)
            self._recent_gaps.clear()

    def _fade_out(self, audio: np.ndarray, last: np.ndarray) -> None:
        audio[:] = 0
        self._join(audio, last)
        self._broken = True

    def _join(self, audio: np.ndarray, last: np.ndarray) -> None:
        """Fade from the frame `last` into `audio`, in place, so that a cut makes no click."""
        fade = self._fade[: len(audio)]
        audio[: len(fade)] = last + fade * (audio[: len(fade)] - last)
