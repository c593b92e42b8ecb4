import numpy as np
import pytest

from rtbss.dsp.floor import FLOOR_STATE, track_floor
from rtbss.dsp.frames import frame_scratch, transform_frames
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.views import reals
from rtbss.dsp.stft import hann
from rtbss.dsp.subband import partition_windows
from rtbss.dsp.tiles import from_complex_tiles, to_tiles, zeros
from rtbss.speech.model import SpeechModel
from rtbss.stream.framing import Framing
from rtbss.stream.renderer import LINEAR, Renderer
from rtbss.stream.wiener import realise


def test_frames_match_numpy():
    samples = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    spectra = zeros(4, 5, 3, 2, 16)
    transform_frames(samples, np.array([128, 500]), hann(128), spectra, np.array([4, 1]))
    expected = np.fft.rfft(np.stack([samples[:, :128], samples[:, -128:]]) * hann(128))[..., :64]
    np.testing.assert_allclose(from_complex_tiles(spectra, 64)[[4, 1]], expected, atol=1e-4)


@pytest.mark.parametrize(("rate", "latency_ms"), [(16000, 32), (16000, 8), (44100, 32), (8000, 512)])
def test_subband_filtering_equals_convolution(rate, latency_ms):
    framing, rng = Framing.choose(rate, 3, latency_ms), np.random.default_rng(0)
    hop, hops = framing.hop, 2 * rate // framing.hop
    samples = np.zeros((3, (hops + 3) * hop), np.float32)
    samples[:, 3 * hop :] = np.diff(rng.normal(size=(3, hops * hop + 2)).cumsum(1), 2)  # no DC
    samples[:, 1:] += samples[:, :-1].copy()  # and nothing at the Nyquist frequency
    responses = rng.normal(size=(3, rate // 10)) * np.exp(-np.arange(rate // 10) / (0.02 * rate))
    renderer, length = Renderer(framing, 3, 1, SpeechModel(1, 1)), framing.long_frame
    filters, window = to_tiles(np.fft.rfft(responses, length)[None, :, :-1]), np.full(length, 1 / length, np.float32)
    windows = partition_windows(hop, framing.taps)
    scratch = frame_scratch(3, length), frame_scratch(3, 4 * hop)
    realise(
        filters, zeros(0, 2, 1, 3, 2, 16), 0, window, 0.0, framing.lead, windows, *scratch, renderer.signals.taps[0]
    )
    renderer.switch_on(0, np.zeros(3), LINEAR)
    out = np.zeros((2, (hops + 1) * hop), np.float32)
    renderer.process(samples, 4 * hop, 1, hops, out, hop)
    size = 2 * samples.shape[1]
    expected = np.fft.irfft((np.fft.rfft(samples[:, 3 * hop :], size) * np.fft.rfft(responses, size)).sum(0))
    got = out[0, framing.first_latency - framing.hold :]
    assert 10 * np.log10(np.sum((got - expected[: len(got)]) ** 2) / np.sum(got**2)) < -25


@kernel
def floors(powers, state, results):
    power, out = reals(powers), reals(results)
    for t in range(power.shape[0]):
        out[t] = track_floor(reals(state), power[t], 0.016)


def test_the_floor_ignores_bursts_and_digital_silence():
    powers = np.ones((600, 16), np.float32)
    powers[200:230], powers[300:500] = 1000, 0
    results = zeros(600, 16)
    floors(powers, zeros(FLOOR_STATE, 16), results)
    assert 0.99 < results[100:].min() <= results.max() < 2.2
