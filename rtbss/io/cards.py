"""The former names of `rtbss.io.devices`."""

from rtbss.io.devices import Device as Card
from rtbss.io.devices import accepts_rate, portaudio, rescan
from rtbss.io.devices import list_devices as list_cards

__all__ = ["Card", "accepts_rate", "list_cards", "portaudio", "rescan"]
