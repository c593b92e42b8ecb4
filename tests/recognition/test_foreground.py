import numpy as np
import pytest

from rtbss.recognition.foreground import foreground
from tests.support.measures import si_sdr
from tests.support.scenes import scene


@pytest.mark.parametrize("microphones", [2, 4])
def test_a_talker_is_found_under_louder_clatter(microphones):
    room, random = scene(1, array=microphones), np.random.default_rng(0)
    clock = np.arange(len(room.mix))[:, None] / room.rate
    strokes = random.normal(size=(len(clock), 3)) * np.exp(-12 * (clock % [0.31, 0.47, 0.73]))
    delays = random.integers(-4, 5, (microphones, 3))
    clatter = np.column_stack([sum(map(np.roll, strokes.T, own, strict=True)) for own in delays])
    mix = np.float32(room.mix + 2 * room.mix.std() / clatter.std() * clatter)
    before, after = (si_sdr(room.references[:, 0], x) for x in (mix[:, 0], foreground(mix, room.rate)[0]))
    assert after > before + 5
