import numpy as np
import pytest

from rtbss.dsp.async_resampler import AsyncResampler


def tone(times):
    return np.sin(2 * np.pi * np.outer(times, [440, 4000]))


@pytest.mark.parametrize(
    ("rate_in", "rate_out", "speed"), [(16000, 16000, 1.0002), (16000, 44100, 1), (48000, 16000, 1)]
)
def test_output_is_the_same_tone_sampled_at_the_new_times(rate_in, rate_out, speed):
    resampler = AsyncResampler(rate_in, rate_out, 2)
    cuts = np.sort(np.random.default_rng(0).integers(0, rate_in, 200))
    out = np.vstack([resampler.process(block, speed) for block in np.split(tone(np.arange(rate_in) / rate_in), cuts)])
    assert len(out) == pytest.approx(rate_out / speed, abs=1)
    expected = tone(np.arange(len(out)) * speed / rate_out - resampler.delay / rate_in)
    assert np.abs(out - expected)[100:].max() < 10 ** (-70 / 20)


def test_equal_rates_give_an_exact_delay():
    audio = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    resampler = AsyncResampler(16000, 16000, 3)
    out = np.vstack([resampler.process(block) for block in np.split(audio, [3, 3, 200])])
    assert np.array_equal(out[resampler.delay :], audio[: -resampler.delay])
