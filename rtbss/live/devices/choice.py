"""Decides which cards a session uses, at what rate, and with how many channels."""

from rtbss.errors import DeviceError
from rtbss.io.cards import Card, accepts_rate, choose_card, list_cards
from rtbss.io.streams import identify
from rtbss.live.inputs.device import DeviceInput
from rtbss.live.plan import Plan
from rtbss.settings import Settings
from rtbss.spatial.arrays import Array, load_array, preset_for


def known_array(card: Card) -> Array | None:
    """The preset of an input that gives its make away. The monitor of an array's loudspeaker has its name too."""
    array = preset_for(card.label) if card.direction == "input" else None
    return None if array and card.is_loopback and card.channels != array.channels else array


def choose_input(plan: Plan) -> tuple[Card, DeviceInput]:
    """With no name given, a known array is preferred to the system's default input."""
    cards = list_cards("input")
    arrays = [card for card in cards if known_array(card)]
    card = identify(arrays[0] if arrays and plan.device is None else choose_card(cards, plan.device, "input"))
    array = known_array(card) if plan.settings.array is None else load_array(plan.settings.array)
    channels = plan.input_channels if card.node is None else None
    channels = channels or card.channels or _channels_needed(plan, array)
    if not channels:
        raise DeviceError(f"{card.name} does not say how many channels it has; give --input-channels or --array")
    # Only the server knows a card's own rate: PortAudio gives the one nearest to 44.1 kHz of all that it accepts.
    likely = None if card.node else (array.rate if array else None) or (None if card.channels else plan.rate)
    rate = plan.input_rate or (likely if likely and accepts_rate(card, likely, channels) else card.rate)
    return card, DeviceInput(card.name, rate, channels, Settings(array=array))


def choose_output(name: str) -> Card:
    """The name "default" means the system's default, also where no device is called so."""
    cards = list_cards("output")
    unnamed = name == "default" and all(card.name != name for card in cards)
    return identify(choose_card(cards, None if unnamed else name, "output"))


def _channels_needed(plan: Plan, array: Array | None) -> int:
    named = (*(plan.settings.microphones or ()), *(plan.settings.playback or ()))
    wired = (array.channels or 0, *array.microphones, *array.playback) if array else ()
    return max((*named, *wired), default=0)
