"""The options and input checks that whole-file methods share."""

from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np

from rtbss.errors import InputError

FrameMs = Annotated[float, "Length of an STFT frame in milliseconds"]
Iterations = Annotated[int, "Rounds of updates"]
Progress = Callable[[float], None]  # takes the fraction done
_ROUND = 10


def no_progress(fraction: float) -> None:
    """The default of every method's `progress`."""


def rounds(iterations: int, progress: Progress) -> Iterator[int]:
    """Deal `iterations` out a few at a time: enough for a kernel to keep its tile in the cache, yet progress shows."""
    for done in range(0, iterations, _ROUND):
        yield min(_ROUND, iterations - done)
        progress(min((done + _ROUND) / iterations, 1.0))


def check_range(name: str, value: float, lowest: float, highest: float) -> None:
    """Refuse a value of the option `name` that lies outside its range."""
    if not lowest <= value <= highest:
        raise InputError(f"--{name.replace('_', '-')} must be from {lowest:g} to {highest:g}, not {value:g}")


def check_array(audio: np.ndarray, method: str, sources: int | None = None) -> None:
    """Refuse a recording with one microphone or, if `sources` is given, with fewer microphones than that."""
    microphones = audio.shape[1]
    if microphones < 2:
        raise InputError(f"{method} needs two or more microphones; nmf works on one")
    if sources is not None and sources > microphones:
        raise InputError(
            f"{method} cannot take {sources} sources from {microphones} microphones; clustering and auto can"
        )
