"""What the methods for instantaneous mixes, x = A s, check and tell the user."""

import numpy as np

from rtbss.spatial.coincidence import imaginary_coherence

_DELAYED = 0.05  # the imaginary coherence that panned mixes stay under, over and above chance
_FAINT = 0.01  # a source's power in the first channel, over that in its loudest


def faint_notes(mixing: np.ndarray, images: bool) -> tuple[str, ...]:
    """A line for the user, if a column of `mixing` (channels, sources) is panned away from the first channel."""
    faint = np.flatnonzero(mixing[0] ** 2 < _FAINT * (mixing**2).max(0))
    if images or not len(faint):
        return ()
    return (f"the first channel hardly carries source {', '.join(map(str, faint + 1))}; --images writes all channels",)


def mixing_notes(method: str, audio: np.ndarray, rate: float, mixing: np.ndarray, images: bool) -> tuple[str, ...]:
    """`faint_notes`, after one more line if the audio is from a room."""
    room = (
        f"{method} assumes instantaneous mixing, but these channels differ by delays or echoes, as in a room; "
        "use --method auto or auxiva",
    )
    return (room if imaginary_coherence(audio, rate) > _DELAYED else ()) + faint_notes(mixing, images)
