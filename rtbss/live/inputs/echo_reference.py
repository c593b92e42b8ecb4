"""What the computer plays, put on the microphones' clock as further channels, so that its echo can be cancelled."""

import time

import numpy as np

from rtbss.dsp.async_resampler import AsyncResampler
from rtbss.io.recording import Event
from rtbss.io.ring import Ring
from rtbss.live.devices.clock import Clock, Drift
from rtbss.live.inputs.device import DeviceInput
from rtbss.live.inputs.input import RING_SECONDS, WAIT_SECONDS

CHANNELS = 2
# The reference is held back a little, so that an error in the clocks never calls for frames of the next cycle.
# An echo comes later still: by a cycle on its way out, and another on its way in.
LAG_SECONDS = 0.002
TOLERANCE_SECONDS = 0.003  # each correction makes the echo canceller learn again, so smaller errors are left
SETTLING_SECONDS = 1.0  # after either stream has begun, the alignment follows the clocks freely
DOUBT_SECONDS = 2.0  # later, they must disagree with it for this long; a shared dropout reaches them one by one
PAUSE_SECONDS = 0.5  # after a longer gap a stream has begun anew
DEAD_BAND_SECONDS = 0.001  # PipeWire runs both on one clock; this much drift shows that the server does not


class InputWithReference(DeviceInput):
    """The microphones' channels, and then those of `monitor`. Frames that were captured together stand together."""

    def __init__(self, name: str, rate: int, channels: int) -> None:
        super().__init__(name, rate, channels)
        self.monitor = DeviceInput("the echo reference", rate, CHANNELS)
        self.channels, self.added_channels = channels + CHANNELS, CHANNELS
        self._reference = Ring(round(RING_SECONDS * rate), CHANNELS)
        self._resampler, self._drift = AsyncResampler(rate, rate, CHANNELS), Drift(DEAD_BAND_SECONDS)
        self._own_clock, self._reference_clock = Clock(rate), Clock(rate)
        self._own_at = self._reference_at = self._settled_at = self._agreed_at = -np.inf
        self._offset = 0  # the microphones' frame count less the reference's, for frames that go together

    def events(self) -> list[Event]:
        self._collect(0)  # also while the microphones are away
        return super().events()

    def read(self, most: int, wait: float = WAIT_SECONDS) -> np.ndarray:
        block = super().read(most, wait)
        reference = np.zeros((len(block), CHANNELS), np.float32)
        if len(block):
            self._fill(reference)
        return np.hstack([block, reference])

    def _fill(self, out: np.ndarray) -> None:
        ring, now = self._reference, self.arrived
        if now - len(out) / self.rate > self._own_at + PAUSE_SECONDS:
            self._own_clock, self._settled_at = Clock(self.rate, self._own_clock.frames), now + SETTLING_SECONDS
        self._own_at = now
        if self._own_clock.tick(len(out), now) and self._reference_clock.windows and now > self._settled_at:
            self._drift.update(self._own_clock.windows[-1] - self._reference_clock.windows[-1])
        self._collect(0)
        if now > self._reference_at + PAUSE_SECONDS:
            return
        self._align(now)
        stop = self._own_clock.frames - self._offset
        deadline = now + self._reference_clock.burst + TOLERANCE_SECONDS
        while ring.written < stop and (left := min(deadline - time.perf_counter(), WAIT_SECONDS)) > 0:
            self._collect(left)
        late = stop - len(out) - ring.taken
        ring.skip(max(late, 0))
        ring.read_into(out[max(-late, 0) :])

    def _align(self, now: float) -> None:
        best = round((self._reference_clock.origin - self._own_clock.origin + LAG_SECONDS) * self.rate)
        if now < self._settled_at or now > self._agreed_at + DOUBT_SECONDS:
            self._offset = best
        if abs(best - self._offset) <= TOLERANCE_SECONDS * self.rate:
            self._agreed_at = now

    def _collect(self, wait: float) -> None:
        """Move what the monitor has delivered into the ring."""
        ring, monitor = self._reference, self.monitor
        monitor.events()  # its dropouts show in its clock
        if not len(block := monitor.read(ring.capacity // 2, wait)):
            return
        if monitor.arrived - len(block) / self.rate > self._reference_at + PAUSE_SECONDS:
            self._reference_clock = Clock(self.rate, ring.written)
            self._settled_at = monitor.arrived + SETTLING_SECONDS
        self._reference_at = monitor.arrived
        block = self._resampler.process(block, self._drift.speed)
        ring.skip(max(len(ring) + len(block) - ring.capacity, 0))
        ring.write(block)
        self._reference_clock.tick(len(block), monitor.arrived)
