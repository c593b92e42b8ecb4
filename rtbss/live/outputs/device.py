"""Outputs on sound cards: a channel for each slot, the monitor mix, and the virtual microphones."""

import time
from functools import partial

import numpy as np

from rtbss.errors import DeviceError
from rtbss.io.cards import Card, accepts_rate, list_cards
from rtbss.live.devices.supervisor import Port
from rtbss.live.devices.virtual_microphones import MOST_MICROPHONES, create_microphones
from rtbss.live.outputs.jitter_buffer import JitterBuffer
from rtbss.live.outputs.mixer import Mixer
from rtbss.live.outputs.sink import Sink, Tell
from rtbss.live.status import Controls
from rtbss.results import Piece

ADVICE_GAPS = 5
CUSHION = 0.5  # audio kept in hand for a late worker, as a share of the card's buffer


class DeviceSink(Sink):
    """A channel for each slot, or with a `mixer` its stereo mix on the first two."""

    urgent = True

    def __init__(
        self, card: Card, rate: int, width: int, buffer: float, tell: Tell, mixer: Mixer | None = None
    ) -> None:
        # A server remixes a stream that has fewer channels than its sink.
        self._channels = card.channels if card.channels and card.node else min(max(width, 2), card.channels or width)
        own_rate = rate if accepts_rate(card, rate, self._channels) else card.rate
        self._new_playout = partial(
            JitterBuffer, rate, own_rate, self._channels, CUSHION * buffer, may_wait=bool(card.node)
        )
        self._playout = self._new_playout()
        if card.node and card.node.wiring() is None:
            tell("warning", f"the sound server may mix the channels of {card.name}; choose the card's ALSA device")
        self._mixer, self._tell = mixer, tell
        self._shared = self._advised = False
        self._earlier = (0, 0)  # the frames and gaps that earlier streams lost
        self._deadline = 0.0
        self.port = Port(card, own_rate, self._channels, buffer, self._fill, self._interrupt)

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        stream, playout = self.port.stream, self._playout
        if stream is None or not len(piece.audio):
            self._earlier = (self._earlier[0] + len(piece.audio), self._earlier[1])
            return
        audio = self._mixer.process(piece, controls) if self._mixer else piece.audio
        if not self._mixer and not self._shared and any(piece.ids[self._channels :]):
            self._shared = True
            advice = "so some talkers share one; use --monitor, or a card with more"
            self._tell("warning", f"{self.port.card.name} has only {self._channels} channel(s), {advice}")
        playout.write(self._fit(audio), arrived)
        self.lost, self.gaps = self._earlier[0] + playout.lost, self._earlier[1] + playout.gaps
        if self.gaps >= ADVICE_GAPS and not self._advised:
            self._advised, longer = True, f"{4000 * self.port.buffer:.0f}"
            self._tell("warning", f"{self.port.card.name} has dropouts; --buffer {longer} trades delay for safety")
        self.delay = playout.delay + stream.latency

    def rest(self) -> None:
        self._playout.rest()

    def close(self, whole: bool) -> None:
        self._playout.rest()
        self._deadline = time.monotonic() + self.delay + self.port.buffer + 0.1

    def finished(self) -> bool:
        return time.monotonic() > self._deadline

    def _fit(self, audio: np.ndarray) -> np.ndarray:
        """Slots beyond the card's channels wrap around to the first, so that nobody is lost."""
        fitted = np.zeros((len(audio), self._channels), np.float32)
        for first in range(0, audio.shape[1], self._channels):
            part = audio[:, first : first + self._channels]
            fitted[:, : part.shape[1]] += part
        return fitted

    def _fill(self, frames: np.ndarray, now: float) -> None:
        self._playout.read(frames, now)

    def _interrupt(self) -> None:
        self._earlier, self._playout = (max(self.lost, self._earlier[0]), self.gaps), self._new_playout()


def virtual_microphones(rate: int, slots: int, buffer: float, tell: Tell) -> DeviceSink:
    """The caller removes them, with `remove_microphones`."""
    create = partial(create_microphones, slots, rate)
    bus = create()
    card = next((card for card in list_cards("output") if card.name == bus), None)
    if card is None:
        raise DeviceError("virtual microphones need ALSA's pulse plug-in (package libasound2-plugins)")
    sink = DeviceSink(card, rate, slots, buffer, tell)
    sink.port.prepare = create  # a restarted server has forgotten them
    last = min(slots, MOST_MICROPHONES)
    tell("info", f"each talker is on a virtual microphone: choose 'rtbss talker 1' to '{last}' in another program")
    return sink
