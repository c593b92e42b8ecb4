"""Sound devices' clocks, read against the computer's."""

import math
from collections import deque

WINDOW_SECONDS = 0.5
KEPT_WINDOWS = 4


class Clock:
    """Tracks when a stream's first frame passed, as its later frames imply: time - frames / rate.

    A callback can be late but never early, so the least such figure in a window is free of scheduling jitter.
    It creeps when the device's clock drifts, and steps up when frames were lost.
    """

    def __init__(self, rate: float, frames: int = 0, window: float = WINDOW_SECONDS) -> None:
        self.rate, self.frames, self._window = rate, frames, window
        self.origin = math.inf  # seconds: the least figure in this window and the last two
        self.windows: deque[float] = deque(maxlen=KEPT_WINDOWS)  # the least figure of each whole one
        self.burst = 0.0  # seconds of audio that the device hands over at once
        self.scatter = 0.0  # the last window's burst, with the scheduler's doing
        self._least = math.inf
        self._firsts: list[float] = []  # the figure for each burst's first frame
        self._burst_ends = -math.inf  # a block that comes before then is more of the last one's burst
        self._window_ends = -math.inf

    def tick(self, frames: int, now: float) -> bool:
        """Note that `frames` more had passed at time `now`. True when a window has ended."""
        ended = now >= self._window_ends and bool(self._firsts)
        if ended:
            self.scatter = self._measure_burst()
            self.burst = min(self.burst, self.scatter)
            self.origin = min(self._least, self.windows[-1]) if self.windows else self._least
            self.windows.append(self._least)
            self._least, self._firsts = math.inf, []
        if not self._firsts:
            self._window_ends = now + self._window
        if now >= self._burst_ends or not self._firsts:
            self._firsts.append(now - self.frames / self.rate)
        self._burst_ends = now + frames / self.rate / 2
        self.frames += frames
        self._least = min(self._least, now - self.frames / self.rate)
        self.origin = min(self.origin, self._least)
        if not self.windows:
            self.burst = self._measure_burst()
        return ended

    def _measure_burst(self) -> float:
        """A burst's first frame has waited for its whole length. The longest waits are the scheduler's doing."""
        return sorted(self._firsts)[int(0.8 * (len(self._firsts) - 1))] - self._least


class LossCounter:
    """Counts frames that a device lost, which drivers often do without a flag."""

    LEAST_SECONDS = 0.004  # less than a server's cycle, and more than a clock drifts or a driver holds back
    STEADY_SECONDS = 0.15  # callbacks that scatter more than this are working off a backlog, and prove no loss

    def __init__(self, rate: float) -> None:
        self._clock = Clock(rate)
        self._origins: deque[float] = deque(maxlen=KEPT_WINDOWS)
        self._base = math.inf
        self.behind = 0.0  # seconds of audio that the device has yet to hand over, unless they prove lost

    def tick(self, frames: int, now: float) -> int:
        """Note a callback, and return the number of frames newly found to be missing."""
        clock, step = self._clock, 0.0
        if clock.tick(frames, now) and clock.scatter < self.STEADY_SECONDS + 2 * frames / clock.rate:
            self._origins.append(clock.windows[-1])
            step, self._base = min(self._origins) - self._base, min(self._origins)
        self.behind = max(now - clock.frames / clock.rate - self._base, 0)
        return round(step * clock.rate) if step > max(self.LEAST_SECONDS, frames / clock.rate / 4) else 0


class Drift:
    """Steers a resampler so that the delay between two clocks stays where it began.

    It rests at exactly 1 until the delay has really moved, so that audio on one clock passes to the bit.
    """

    PATIENCE = 3  # windows outside the dead band before steering starts
    STEP = 4  # dead bands; a larger change in one window is a dropout, not drift
    SETTLING_SECONDS = 3.0
    MOST = 0.002  # 3.5 cents

    def __init__(self, dead_band: float) -> None:
        self.speed = 1.0
        self._dead_band = dead_band  # seconds
        self._error = 0.0  # seconds of delay gained
        self._last: float | None = None
        self._outside = 0
        self._mismatch = 0.0  # the integral term: the clocks' ratio, less 1

    def update(self, delay: float) -> None:
        """Take the delay in seconds, give or take a constant, once a window."""
        change = 0.0 if self._last is None else delay - self._last
        self._last = delay
        if abs(change) < self.STEP * self._dead_band:
            self._error += change
        if self._outside < self.PATIENCE:
            self._outside = self._outside + 1 if abs(self._error) > self._dead_band else 0
            return
        # A critically damped proportional-integral loop.
        self._mismatch += self._error * WINDOW_SECONDS / (2 * self.SETTLING_SECONDS) ** 2
        self._mismatch = min(max(self._mismatch, -self.MOST), self.MOST)
        self.speed = 1 + min(max(self._mismatch + self._error / self.SETTLING_SECONDS, -self.MOST), self.MOST)


class Lockstep:
    """Tells whether a sound server runs two devices in one cycle: their bursts are then as long, and come together."""

    APART = 1 / 16  # of a burst, and at least a millisecond
    FEWEST, MOST = 16, 64  # bursts to judge by

    def __init__(self) -> None:
        self.holds = False
        self.asked = 0.0  # when the output's latest burst began
        self._together: deque[bool] = deque(maxlen=self.MOST)

    def ask(self, now: float, burst: float) -> None:
        """Note a callback of the output."""
        if now - self.asked > burst / 2:
            self.asked = now

    def supply(self, captured: float, burst: float, output_burst: float, settled: bool) -> None:
        """Note a block of the input. Once `settled`, the verdict can only be lost, as when clocks drift apart."""
        apart = abs(math.remainder(captured - self.asked, burst or 1))
        self._together.append(apart < max(self.APART * burst, 0.001))
        if settled:
            self.holds &= any(self._together)
        else:
            often = len(self._together) >= self.FEWEST and 2 * sum(self._together) > len(self._together)
            self.holds = often and abs(output_burst - burst) < burst / 4
