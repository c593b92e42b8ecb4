"""The microphones and the output's monitor on simulated clocks. Each stream's samples are their own times."""

from itertools import pairwise

import numpy as np
import pytest

from rtbss.live.inputs.echo_reference import InputWithReference

RATE = 8000


def lags(seconds, ppm=0, sizes=(128, 128), away=(0, 0)):
    """By how many seconds the reference trails the microphones, at each frame; NaN where it is silent."""
    rng, source = np.random.default_rng(0), InputWithReference("microphones", RATE, 1)
    calls = []
    for stream, size, rate, start in (
        (source, sizes[0], RATE, 1),
        (source.monitor, sizes[1], RATE + RATE * ppm / 1e6, 1.32),
    ):
        for times in start + np.arange(1, seconds * RATE // size * size + 1).reshape(-1, size) / rate:
            if stream is source or not away[0] < times[-1] < away[1]:
                calls.append((times[-1] + 0.001 * rng.random() ** 3, stream, times))
    calls.sort(key=lambda call: call[0])
    blocks = []
    for (now, stream, times), following in pairwise(calls):
        stream.take(np.tile(times[:, None], 1 if stream is source else 2).astype(np.float32), now)
        awaits_reference = stream is source and now > 1.32 and not away[0] < now < away[1]
        if following[0] > now + 0.001 and not awaits_reference:
            source.events()
            blocks.append(source.read(RATE, 0))
    microphone, left, _ = np.vstack(blocks).T
    return microphone, np.where(left != 0, microphone - left, np.nan)


def test_on_one_clock_the_reference_never_moves():
    times, lag = lags(20)
    assert np.ptp(lag[times > 3]) < 0.1 / RATE
    assert 0.001 < lag[-1] < 0.005


@pytest.mark.parametrize("ppm", [-200, 200])
def test_on_two_clocks_it_is_steered(ppm):
    times, lag = lags(60, ppm, (128, 200))
    assert np.isnan(lag[times > 3]).mean() < 0.001
    assert 0 < np.nanpercentile(lag[times > 3], 0.1) < np.nanpercentile(lag[times > 3], 99.9) < 0.006


def test_it_is_silent_while_the_output_is_away_and_in_place_afterwards():
    times, lag = lags(12, away=(5, 7))
    assert np.isnan(lag[(times > 5.1) & (times < 6.9)]).all()
    assert 0.001 < lag[times > 8.5].min() <= lag[times > 8.5].max() < 0.005
