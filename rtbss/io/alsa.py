"""What PortAudio cannot be told about a stream on Linux: its periods, and its place in the sound server."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

from rtbss.io import pulse
from rtbss.io.cards import NODE_KINDS, Card, portaudio

_DEEP_SECONDS = 1.0
_SERVER_PERIOD = 0.00533  # the shortest that PipeWire grants a PulseAudio client: 256 frames at 48 kHz
_LONGEST_PERIOD = 0.016
_USUAL_PERIODS, _MOST_PERIODS = 4, 64


def input_period(card: Card, buffer: float) -> float:
    """Seconds between an input's callbacks. Long ones would blur its clock."""
    return min(max(buffer / 3, _SERVER_PERIOD if card.node else 0), _LONGEST_PERIOD)


@contextmanager
def buffering(card: Card, rate: int, buffer: float) -> Iterator[tuple[int, float]]:
    """Yields the block size and the latency to ask PortAudio for.

    An ALSA input gets short periods in a deep buffer: a late callback then loses nothing, and a punctual one waits no
    longer. A period of 2^n frames divides a server's cycle, so that no remainder waits for the next.
    """
    if card.host != "ALSA" or card.direction == "output":
        # PortAudio would cut a short buffer finer than a server asks for it, which only multiplies the callbacks.
        coarser = card.node and buffer <= 2 * _SERVER_PERIOD
        yield 2 ** int(math.log2(rate * _SERVER_PERIOD + 1)) if coarser else 0, buffer
        return
    period = 2 ** math.ceil(math.log2(rate * input_period(card, buffer)))
    periods = min(max(round(max(_DEEP_SECONDS, buffer) * rate / period), _USUAL_PERIODS), _MOST_PERIODS)
    set_periods = ctypes.CDLL(portaudio()._libname).PaAlsa_SetNumPeriods  # pa_linux_alsa.h; sounddevice lacks it
    set_periods(periods)
    try:
        yield period, (periods - 1) * period / rate
    finally:
        set_periods(_USUAL_PERIODS)


@contextmanager
def routed(card: Card, tag: str) -> Iterator[None]:
    """ALSA's gateways to the server take a stream's target and properties from the environment."""
    properties = " ".join(pulse.properties(tag))
    variables = {"PULSE_PROP": properties, "PIPEWIRE_PROPS": f"{{ {properties} }}"}
    if card.node:
        variables |= dict.fromkeys(("PIPEWIRE_NODE", f"PULSE_{NODE_KINDS[card.direction].upper()}"), card.node.name)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
