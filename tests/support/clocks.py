"""Two simulated sound devices on different clocks, with the real jitter buffer between them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtbss.live.outputs.jitter_buffer import JitterBuffer

RATE = 16000
TONE = 100  # Hz. Its phase gives the delay, and a break in it is a click.


@dataclass
class Outcome:
    jitter_buffer: JitterBuffer
    delays: np.ndarray  # seconds from capture to hand-over, at each output block
    roughness: np.ndarray  # each block's largest departure from a pure tone, as a share of its amplitude


def simulate(
    seconds: float,
    ppm: float,
    sizes: tuple[int, int] = (128, 160),
    rate: int = RATE,
    stall: Callable[[float], float] = lambda _: 0.0,
) -> Outcome:
    """The input's clock is `ppm` fast. Callbacks are up to 1 ms late, and the worker 1 ms more, plus `stall(time)`."""
    rng = np.random.default_rng(0)
    jitter_buffer, input_rate = JitterBuffer(rate, rate, 3, 0.004), rate * (1 + ppm / 1e6)
    out, tail = np.zeros((sizes[1], 3), np.float32), np.zeros(2)
    steps, turn = np.arange(sizes[0]), 2 * np.pi * TONE / rate
    written, delays, roughness = 0, [], []
    captured = ready = sizes[0] / input_rate
    for block in range(round(seconds * rate / sizes[1])):
        due = 0.0123 + block * sizes[1] / rate
        now = due + 0.001 * rng.random() ** 3
        while ready <= now:
            numbers = written + steps
            audio = 0.5 * np.column_stack([np.cos(turn * numbers), np.sin(turn * numbers), numbers / rate / seconds])
            jitter_buffer.write(audio, captured)
            written += sizes[0]
            captured = (written + sizes[0]) / input_rate + 0.001 * rng.random() ** 3
            ready = max(ready, captured + 0.001 * rng.random() + stall(captured))
        jitter_buffer.player.read(out, now)
        cosine, sine, ramp = out[-1].astype(float)
        rough, fine = 2 * ramp * seconds * rate, np.arctan2(sine, cosine) / turn
        delays.append(due - (fine + round((rough - fine) * TONE / rate) * rate / TONE) / input_rate)
        tone = np.concatenate([tail, out[:, 0]])
        roughness.append(2 * np.abs(tone[2:] - 2 * np.cos(turn) * tone[1:-1] + tone[:-2]).max())
        tail = tone[-2:]
    settled = 2 * rate // sizes[1]
    return Outcome(jitter_buffer, np.array(delays[settled:]), np.array(roughness[settled:]))
