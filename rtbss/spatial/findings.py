"""What can be wrong with an input's channels, in the words that files and live inputs share. Channels count from 1."""

from collections.abc import Sequence
from typing import NamedTuple

from rtbss.spatial.channels import DEAD, describe
from rtbss.spatial.coherence import Alignment

NOISE = "noise, timecode or another sound than the microphones hear"
SKEWED = "filtered or processed, so that its phase does not fit the array"
NO_DELAYS = (
    "the channels differ by level alone, as in a call, a panned mix or with coincident microphones, so the live engine "
    "has no delays to go by; record it, and use `rtbss separate`"
)


class Finding(NamedTuple):
    kind: str
    channels: tuple[int, ...]
    text: str  # what is wrong, and what was done about it
    cure: str  # what the user can do about the cause


def _subject(channels: Sequence[int]) -> str:
    return f"channel {channels[0]} is" if len(channels) == 1 else f"channels {', '.join(map(str, channels))} are"


def left_out(channel: int, reason: str) -> Finding:
    kind = next(kind for kind in (DEAD, "noise", "copy", "mix", "processed") if kind in reason)
    broken = kind in ("dead", "noise")
    cure = "if it should be a microphone, check its cable, power and gain" if broken else "record the raw microphones"
    return Finding(kind, (channel,), describe({channel: reason}), cure)


def dropout(channel: int, spans: Sequence[tuple[float, float]]) -> Finding:
    """`spans` are in seconds."""
    (start, stop), seconds = spans[0], sum(stop - start for start, stop in spans)
    when = f"{len(spans)} times, for {seconds:.1f} s in all, from {start:.1f} s on"
    when = f"from {start:.1f} to {stop:.1f} s" if len(spans) == 1 else when
    text = f"channel {channel} is dead or only noise {when}; there it was rebuilt from the other microphones"
    return Finding("dropout", (channel,), text, "check its cable, connector and battery")


def misaligned(alignment: Alignment, numbers: Sequence[int], rate: float, start: float = 0) -> list[Finding]:
    """`start` is in seconds."""
    when, findings = f" from {start:.1f} s on" if start else "", []
    if inverted := tuple(number for number, sign in zip(numbers, alignment.signs, strict=False) if sign < 0):
        text = f"{_subject(inverted)} inverted in polarity{when}; that was corrected"
        findings.append(Finding("inverted", inverted, text, "check the polarity switch, or the cable's pins 2 and 3"))
    for lag in sorted(set(alignment.lags) - {0}):
        late = tuple(number for number, own in zip(numbers, alignment.lags, strict=False) if own == lag)
        amount = f"{1000 * abs(lag) / rate:.1f} ms {'late' if lag > 0 else 'early'}"
        text = f"{_subject(late)} {amount}{when}; that was corrected"
        findings.append(Finding("late", late, text, "take all microphones through one interface, with no processing"))
    return findings


def separate_line(channel: int) -> Finding:
    text = f"channel {channel} shares no sound with the microphones, so it is written as a source of its own"
    return Finding("line", (channel,), text, "leave it out with --channels, or give it as --playback")


def rewired(microphones: Sequence[int], playback: Sequence[int]) -> Finding:
    words = f"--channels {','.join(map(str, microphones))} --playback {','.join(map(str, playback))}"
    text = f"a microphone is on the channel where the array has its playback; the input was taken as {words}"
    return Finding("order", tuple(microphones), text, "check the card's profile and channel map")


def wrong_geometry(microphones: Sequence[int]) -> Finding:
    text = "the delays between the channels do not fit the array's positions, so directions are not reported"
    cure = "check --array, or give the microphones in the array's order with --channels"
    return Finding("geometry", tuple(microphones), f"{text}; {cure}", cure)
