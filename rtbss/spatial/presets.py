"""The known arrays, from vendors' documents and from ODAS's and Acoular's configurations."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def _flat(x: Sequence[float], y: Sequence[float], first: int = 1, **facts: Any) -> dict[str, Any]:
    """The fields of an `Array`. `x` and `y` are in millimetres; `first` is the first microphone's channel."""
    mics = np.column_stack([x, y, np.zeros(len(x))]) / 1000
    mics.flags.writeable = False
    return {"mics": mics, "microphones": tuple(range(first, first + len(x))), **facts}


MAKES = {
    "respeaker-usb": _flat(
        (-32, 0, 32, 0),
        (0, -32, 0, 32),
        first=2,
        playback=(6,),
        channels=6,
        rate=16000,
        patterns=(r"respeaker.4.mic.array",),
        firmware="the ReSpeaker USB array gives raw channels only with its 6-channel firmware",
    ),
    "respeaker-xvf3800": _flat(
        (33, 33, -33, -33),
        (-33, 33, 33, -33),
        first=3,
        channels=6,
        rate=16000,
        patterns=(r"xvf.?3800",),
        firmware="the ReSpeaker XVF3800 gives raw channels only with its 6-channel firmware",
    ),
    "respeaker-hat4": _flat(
        (-40.5, 0, 40.5, 0), (0, 40.5, 0, -40.5), channels=4, rate=16000, patterns=(r"seeed.?4mic",)
    ),
    "respeaker-hat6": _flat(
        (-23.2, -46.3, -23.2, 23.2, 46.3, 23.2),
        (40.1, 0, -40.1, -40.1, 0, 40.1),
        playback=(7, 8),
        channels=8,
        rate=16000,
        patterns=(r"seeed.?8mic",),
    ),
    # It is the same sound card as the last, so no name gives it away. Its maker's code has only the whole length.
    "respeaker-linear4": _flat((-74.8, -24.9, 24.9, 74.8), (0, 0, 0, 0), playback=(7, 8), channels=8, rate=16000),
    "uma8": _flat(
        (0, 0, 37, 37, 0, -37, -37),
        (0, 43, 21, -21, -43, -21, 21),
        channels=8,
        rate=48000,
        patterns=(r"uma.?8\b", r"micarray.raw"),
        firmware="the UMA-8 gives raw channels only with its RAW firmware",
    ),
    "uma16": _flat(
        (21, 63, 21, 63, 21, 63, 21, 63, -63, -21, -63, -21, -63, -21, -63, -21),
        (-63, -63, -21, -21, 21, 21, 63, 63, 63, 63, 21, 21, -21, -21, -63, -63),
        channels=16,
        rate=48000,
        patterns=(r"uma.?16", r"micarray16"),
    ),
    "ps3eye": _flat(
        (0, 0, 0, 0),
        (-30, 10, -10, 30),
        channels=4,
        rate=16000,
        patterns=(r"camera.?b[34]\.\d\d\.\d\d", r"playstation.eye"),
    ),
    "matrix-voice": _flat(
        (0, -38.1, -21, 12, 35.9, 32.8, 5, -26.6),
        (0, 3.6, 32, 36.4, 13.3, -19.8, -38, -27.6),
        channels=8,
        rate=16000,
        patterns=(r"matrixio", r"matrix.voice"),
    ),
}
