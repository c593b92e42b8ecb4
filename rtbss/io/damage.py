"""What can be wrong with an audio file, in the words that every reader uses."""

from pathlib import Path

from rtbss.errors import InputError
from rtbss.limits import MAX_CHANNELS, MAX_FILE_RATE, MIN_FILE_RATE


def check_file_form(path: Path, rate: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise InputError(f"{path} has {channels} channels; the limit is {MAX_CHANNELS}")
    if not MIN_FILE_RATE <= rate <= MAX_FILE_RATE:
        raise InputError(f"{path} is at {rate} Hz; the limits are {MIN_FILE_RATE} and {MAX_FILE_RATE} Hz")


def loss_note(path: Path, losses: list[tuple[float, float]], seconds: float) -> str:
    """One line for `losses`, each a time and a length in seconds, in audio that lasts `seconds`."""
    (first, _), total = losses[0], sum(lost for _, lost in losses)
    if first >= seconds:
        return f"{path} is cut short: {total:.2f} s are lost after {first:.2f} s"
    where = f"at {first:.2f} s" if len(losses) == 1 else f"in {len(losses)} places, from {first:.2f} s on"
    return f"{path} is damaged: {total:.2f} s are lost {where}"
