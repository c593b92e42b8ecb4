import numpy as np
import pytest

from rtbss.spatial.directions import DoaEstimator
from rtbss.tracking.detections import EVIDENCE, SPEECH, TDOA, associate, no_detections, tdoas_of
from rtbss.tracking.onsets import ALL_ONSETS, SPEECH_ONSETS
from rtbss.tracking.tdoa import TdoaDetector
from tests.support.scenes import scene
from tests.support.speech import speech

TDOAS = np.array([[-3.1, 0.4, 2.7], [1.5, -2.5, 1.0]]) / 16000
GAINS = np.array([2.0, -3.0, 1.0])


def bursts(rate, delays, band=(0, 8000), seed=0):
    """Two seconds of noise, on for an eighth of a second and off for as long, at three microphones."""
    rng, hertz = np.random.default_rng(seed), np.fft.rfftfreq(2 * rate, 1 / rate)
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=2 * rate)) * (band[0] <= hertz) * (hertz <= band[1]))
    steering = 10 ** (GAINS[:, None] / 20) * np.exp(-2j * np.pi * hertz * delays[:, None])
    samples = np.fft.irfft(np.fft.rfft(noise * (np.arange(2 * rate) % (rate // 4) > rate // 8)) * steering)
    return (samples + 0.003 * rng.normal(size=samples.shape)).astype(np.float32)


def find(samples, rate=16000, known=None, interest=ALL_ONSETS):
    size = rate * 32 // 1000
    return TdoaDetector(rate, 3, size, 16, 2 * rate - size, size // 2, interest).process(samples, 2 * rate, 2.0, known)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_detections_recover_delays_and_gains(rate):
    detections = find(bursts(rate, TDOAS[0]), rate)
    clear = detections[detections[:, EVIDENCE] > 29]
    assert len(clear) >= 8
    assert np.abs(tdoas_of(clear) - TDOAS[0]).max() * 16000 < 0.05
    assert np.abs(np.median(clear[:, TDOA + 3 :], 0) - GAINS).max() < 0.5


def test_a_known_source_clusters_its_detections_though_it_has_moved():
    clusters = no_detections(3, 2)
    known = (TDOAS * 1.08, np.ones(2))
    assert not associate(find(bursts(16000, TDOAS[0]), known=known), *known, clusters)
    assert clusters[0, EVIDENCE] > 200
    assert clusters[1, EVIDENCE] == 0
    assert np.abs(tdoas_of(clusters)[0] - TDOAS[0]).max() * 16000 < 0.02


def test_a_soft_sound_is_found_in_the_very_frames_of_a_loud_one():
    both = bursts(16000, TDOAS[0], (0, 4500)) + 0.2 * bursts(16000, TDOAS[1], (5000, 8000), seed=1)
    found = find(both, known=(TDOAS[:1], np.ones(1)))
    errors = np.abs(tdoas_of(found) - TDOAS[1]).max(1) * 16000
    assert np.sum(errors < 0.1) >= 6


def test_eight_microphones_in_an_echoing_room_seldom_give_delays_that_no_direction_has():
    room = scene(2, 6, 8, rt60=0.5)
    detector = TdoaDetector(16000, 8, 512, 16, 96000 - 512, 256, ALL_ONSETS)
    found = tdoas_of(detector.process(np.array(room.mix.T, "f", order="C"), 96000, 6.0))
    misfits = np.array(list(map(DoaEstimator(room.mics).misfit, found)))
    assert np.sum(misfits < 0.25) > max(150, 7 * np.sum(misfits > 0.25))


def test_only_speech_is_heard_when_only_speech_is_of_interest():
    voice = np.fft.irfft(np.fft.rfft(speech(0, 2)) * np.exp(-2j * np.pi * np.arange(16001) / 2 * TDOAS[0][:, None]))
    hum = np.sin(2 * np.pi * np.arange(300, 3000, 470)[:, None, None] * (np.arange(32000) / 16000 - TDOAS[1][:, None]))
    evidence, spoken = find(voice.astype("f"), interest=SPEECH_ONSETS)[:, [EVIDENCE, SPEECH]].sum(0)
    assert spoken > 0.8 * evidence > 300
    noise = (0.1 * hum.sum(0) + bursts(16000, TDOAS[1])).astype("f")
    assert find(noise, interest=SPEECH_ONSETS)[:, SPEECH].sum() < 0.25 * find(noise)[:, EVIDENCE].sum()
