"""The stereo monitor mix."""

from dataclasses import replace
from functools import reduce

import numpy as np

from rtbss.dsp.ramp import Ramp
from rtbss.errors import InputError
from rtbss.io.recording import Event
from rtbss.live.plan import Plan
from rtbss.live.status import SILENCE_DB, Controls
from rtbss.results import Piece

MOST_GAIN_DB = 60
PANS = (-0.4, 0.4, 0.0, -0.7, 0.7, -0.2, 0.2)  # by slot; talkers set apart are easier to follow


class Mixer:
    def __init__(self, rate: int, controls: Controls) -> None:
        self._controls, self._ramp = controls, Ramp(rate, _gains(controls))

    def process(self, piece: Piece, controls: Controls) -> np.ndarray:
        """(samples, 2)"""
        if controls is not self._controls:
            self._controls = controls
            self._ramp.aim(_gains(controls))
        signals = np.column_stack([piece.audio, piece.reference])
        return np.einsum("ni,nio->no", signals, self._ramp.advance(len(signals)))


def _gains(controls: Controls) -> np.ndarray:
    """(slots + 1, 2): from each slot, and last from the raw microphone, to left and right."""
    gains = np.zeros((len(controls.gains) + 1, 2), np.float32)
    if controls.raw:
        gains[-1] = 1
        return gains
    for slot, db in enumerate(controls.gains, 1):
        if slot in controls.solo if controls.solo else slot not in controls.mute:
            pan = 0.0 if len(controls.solo) == 1 else PANS[(slot - 1) % len(PANS)]
            gains[slot - 1] = 10 ** (db / 20) * np.minimum([1 - pan, 1 + pan], 1)
    return gains


def first_controls(plan: Plan, slots: int, focus: int | None) -> Controls:
    commands: list[Event] = [{"type": "gain", "slot": slot, "db": db} for slot, db in plan.gains]
    commands += [{"type": kind, "slot": slot, "on": True} for kind in ("solo", "mute") for slot in getattr(plan, kind)]
    return reduce(changed, commands, Controls(gains=(0.0,) * slots, focus=focus))


def changed(controls: Controls, command: Event) -> Controls:
    """The controls after a solo, mute, gain, raw or focus command."""
    kind = command["type"]
    if kind == "raw":
        return replace(controls, raw=bool(command["on"]))
    if kind == "focus":
        return replace(controls, focus=command["source"])
    slot, slots = command["slot"], len(controls.gains)
    if slot not in range(1, slots + 1):
        raise InputError(f"there is no slot {slot} to {kind}; the slots are 1 to {slots}")
    if kind == "gain":
        if not command["db"] <= MOST_GAIN_DB:
            raise InputError(f"a gain must be at most {MOST_GAIN_DB} dB, not {command['db']:g}")
        gains = (max(command["db"], SILENCE_DB) if n == slot else db for n, db in enumerate(controls.gains, 1))
        return replace(controls, gains=tuple(gains))
    members = tuple(sorted({*getattr(controls, kind), slot} - (set() if command["on"] else {slot})))
    return replace(controls, solo=members) if kind == "solo" else replace(controls, mute=members)
