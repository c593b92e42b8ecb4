"""Outputs on sound devices: a channel for each slot, or a mix of the slots."""

import time
from collections.abc import Callable

import numpy as np

from rtbss.io.devices import WASAPI, Device, accepts_rate, renew
from rtbss.io.streams import least_buffer
from rtbss.live.devices.supervisor import Port
from rtbss.live.outputs.jitter_buffer import JitterBuffer
from rtbss.live.outputs.sink import Sink
from rtbss.live.status import Controls, Notify
from rtbss.results import Piece

ADVICE_GAPS = 5
JITTER_MARGIN = 0.5  # audio kept in hand for a late worker, as a share of the device's buffer

Mix = Callable[[Piece, Controls], np.ndarray]  # gives (samples, 2)


class DeviceSink(Sink):
    """`width` channels, one for each slot; or with a `mix` its two, on the device's first two."""

    urgent = True

    def __init__(
        self,
        device: Device,
        rate: int,
        width: int,
        buffer: float,
        notify: Notify,
        mix: Mix | None = None,
        locate: Callable[[Device], Device] = renew,
    ) -> None:
        # A server remixes a stream that has fewer channels than its sink, and WASAPI refuses one.
        all_channels = device.channels if device.node or device.host == WASAPI else None
        self._channels = all_channels or min(max(width, 2), device.channels or width)
        own_rate = rate if accepts_rate(device, rate, self._channels) else device.rate
        buffer = max(buffer, least_buffer(device))
        self._buffer = JitterBuffer(rate, own_rate, self._channels, JITTER_MARGIN * buffer, bool(device.node))
        self._mix, self._notify = mix, notify
        self._shared = self._advised = False
        self._unplayed = 0  # frames that came while the device was away
        self._deadline = 0.0
        player = self._buffer.player
        self.port = Port(device, own_rate, self._channels, buffer, player.read, player.interrupt, player.wait, locate)

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        audio = self._mix(piece, controls) if self._mix else piece.audio
        stream, device = self.port.stream, self.port.device
        name = "the virtual microphone" if device.is_virtual else device.name
        if stream is None:
            self._unplayed += len(audio)
        elif len(audio):
            self._buffer.write(self._fit(audio), arrived)
            self.delay = self._buffer.delay + stream.latency
        self.lost, self.gaps = self._unplayed + self._buffer.lost, self._buffer.gaps
        if not self._mix and not self._shared and any(piece.ids[self._channels :]):
            self._shared = True
            advice = "so some talkers share one; use --monitor, or a device with more"
            self._notify("warning", f"{name} has only {self._channels} channel(s), {advice}")
        if self.gaps >= ADVICE_GAPS and not self._advised:
            self._advised, longer = True, f"{4000 * self.port.buffer:.0f}"
            self._notify("warning", f"{name} has dropouts; --buffer {longer} trades delay for safety")

    def flush(self) -> None:
        self._buffer.flush()

    def close(self, complete: bool) -> None:
        self._buffer.flush()
        self._deadline = time.monotonic() + self.delay + self.port.buffer + 0.1

    def finished(self) -> bool:
        return time.monotonic() > self._deadline

    def _fit(self, audio: np.ndarray) -> np.ndarray:
        """Slots beyond the device's channels wrap around to the first, so that nobody is lost."""
        if self._mix and self._channels == 1:
            return audio.mean(1, keepdims=True)
        fitted = np.zeros((len(audio), self._channels), np.float32)
        for first in range(0, audio.shape[1], self._channels):
            part = audio[:, first : first + self._channels]
            fitted[:, : part.shape[1]] += part
        return fitted
