"""The stated limits on input. Past them it is refused at once."""

from numbers import Real

from rtbss.errors import InputError

MAX_CHANNELS = 64  # in a file or on a device
MAX_MICROPHONES = 16  # of those, in use
MIN_RATE, MAX_RATE = 8000, 96000  # Hz, to work at
MIN_FILE_RATE, MAX_FILE_RATE = 1000, 768000  # Hz, to resample from
MAX_WHOLE_SAMPLES = 1 << 27  # over all channels, for a method that holds the recording in memory at 80 bytes each
MAX_REFERENCES = 24  # to score against at once; memory grows with the square
MAX_SETTINGS_BYTES = 1 << 20
MAX_TURNS_BYTES = 1 << 24  # of a scene.json or an RTTM file


def check_rate(rate: float) -> None:
    if not isinstance(rate, int | float | Real):
        raise InputError(f"the rate must be a number of hertz, not {rate!r}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"a rate of {rate:g} Hz is outside {MIN_RATE} to {MAX_RATE} Hz; choose one with --rate")
