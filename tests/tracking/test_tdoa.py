import numpy as np
import pytest

from rtbss.tracking.detections import EVIDENCE, PATH, VOICE, delays_of, no_detections
from rtbss.tracking.tdoa import TdoaDetector

PLACES = np.array([[-3.1, 0.4, 2.7], [1.5, -2.5, 1.0]]) / 16000
GAINS = np.array([2.0, -3.0, 1.0])


def bursts(rate, delays, band=(0, 8000), seed=0):
    """Two seconds of noise, on for an eighth of a second and off for as long, at three microphones."""
    rng, hertz = np.random.default_rng(seed), np.fft.rfftfreq(2 * rate, 1 / rate)
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=2 * rate)) * (band[0] <= hertz) * (hertz <= band[1]))
    steering = 10 ** (GAINS[:, None] / 20) * np.exp(-2j * np.pi * hertz * delays[:, None])
    samples = np.fft.irfft(np.fft.rfft(noise * (np.arange(2 * rate) % (rate // 4) > rate // 8)) * steering)
    return (samples + 0.003 * rng.normal(size=samples.shape)).astype(np.float32)


def find(samples, rate=16000, known=None):
    size = rate * 32 // 1000
    return TdoaDetector(rate, 3, size, 16, 2 * rate - size).process(samples, 2 * rate, 2.0, known)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_arrivals_recover_delays_and_gains(rate):
    arrivals = find(bursts(rate, PLACES[0]), rate)
    clear = arrivals[arrivals[:, VOICE] > 6]
    assert len(clear) >= 8
    assert np.abs(delays_of(clear) - PLACES[0]).max() * 16000 < 0.05
    assert np.abs(np.median(clear[:, PATH + 3 :], 0) - GAINS).max() < 0.5


def test_a_known_place_pools_its_arrivals_though_it_has_moved():
    pools = no_detections(3, 2)
    strays = find(bursts(16000, PLACES[0]), known=(PLACES * 1.08, np.ones(2), pools))
    assert len(strays) == 0
    assert pools[0, EVIDENCE] > 200
    assert pools[1, EVIDENCE] == 0
    assert np.abs(delays_of(pools)[0] - PLACES[0]).max() * 16000 < 0.02


def test_a_soft_sound_is_found_in_the_very_frames_of_a_loud_one():
    both = bursts(16000, PLACES[0], (0, 4500)) + 0.2 * bursts(16000, PLACES[1], (5000, 8000), seed=1)
    strays = find(both, known=(PLACES[:1], np.ones(1), no_detections(3, 1)))
    errors = np.abs(delays_of(strays) - PLACES[1]).max(1) * 16000
    assert np.sum(errors < 0.1) >= 6
    assert strays[errors < 0.1, VOICE].mean() < 4  # it has no low bins
