"""The engine's contract: exact, causal, and clear about bad input."""

import numpy as np
import pytest
import soxr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import signal

import rtbss
from tests.support.measures import gains, match, si_sdr
from tests.support.scenes import scene
from tests.support.speech import speech
from tests.support.stream import run


@settings(max_examples=6)
@given(
    st.lists(st.integers(1, 6000), min_size=2, max_size=6).filter(lambda sizes: sum(sizes) > 300),
    st.sampled_from([(4, 32), (8, 32), (3, 700)]),
)
def test_the_output_does_not_depend_on_the_block_size(sizes, kind):
    mix = scene(2, 4, kind[0]).mix
    other, separator = (rtbss.Separator(16000, kind[0], latency_ms=kind[1]) for _ in range(2))
    whole = other.process(mix)
    blocks = np.split(mix, np.resize(sizes, len(mix) // 40).cumsum())
    assert (whole.var(0) > 0.01 * mix.var()).sum() == 2
    np.testing.assert_array_equal(np.concatenate([separator.process(block) for block in blocks]), whole)


@pytest.mark.parametrize(
    "options", [{}, {"latency_ms": 8}, {"latency_ms": 512}, {"latency_ms": 1200}, {"dereverb": True}]
)
def test_the_output_never_depends_on_later_input(options):
    mix, moment = scene().mix[:64000], 50001
    changed = np.concatenate([mix[:moment], mix[: len(mix) - moment]])
    first, second = (rtbss.Separator(16000, 4, **options).process(audio) for audio in (mix, changed))
    np.testing.assert_array_equal(first[:moment], second[:moment])
    assert first[:moment].any()
    assert (first[moment:] != second[moment:]).any()


@pytest.mark.parametrize(("latency_ms", "least"), [(8, 7), (32, 9), (100, 9), (512, 9), (2000, 9)])
def test_the_stated_latency_is_the_true_one_and_within_the_limit(latency_ms, least):
    room = scene()
    assert 0.85 * latency_ms <= rtbss.Separator(16000, 4, latency_ms=latency_ms).latency / 16 <= latency_ms
    assert gains(room.mix, room.references, run(room.mix, latency_ms=latency_ms).sources).mean() > least


@pytest.mark.parametrize(("rate", "microphones"), [(8000, 2), (11025, 3), (44100, 4), (96000, 2), (16000, 16)])
def test_other_rates_and_arrays(rate, microphones):
    room = scene(2, 6, microphones, rate=rate)
    sources = run(room.mix, rate).sources
    assert sources.shape[1] == 2
    assert gains(room.mix, room.references, sources, slice(3 * rate, None)).min() > 5


@pytest.mark.parametrize("step", [0.01, 0.1, 1.0])
def test_sixteen_microphones_with_no_noise_or_room_overflow_nothing(step):
    hertz = np.fft.rfftfreq(64000)[:, None]
    delayed = np.fft.rfft(speech(0, 4))[:, None] * np.exp(-2j * np.pi * hertz * step * np.arange(16))
    sources = run(np.fft.irfft(delayed, axis=0), microphones=range(1, 17)).sources
    assert sources.shape[1] == 1
    assert si_sdr(speech(0, 4)[32000:], sources[32000:, 0]) > 20


def test_treble_is_kept_and_separated_at_48_khz():
    room = scene(2, 6, rate=48000)
    ordered = match(room.references, run(room.mix, 48000).sources)
    high = signal.butter(8, 8500, "high", fs=48000, output="sos")
    mix, references, sources = (signal.sosfilt(high, x, axis=0)[144000:] for x in (room.mix, room.references, ordered))
    assert (si_sdr(references, sources) - si_sdr(references, mix[:, :1])).mean() > 6
    assert abs(10 * np.log10((sources**2).sum() / (references**2).sum())) < 3


def test_images_are_each_talker_at_every_microphone():
    room = scene()
    separator = rtbss.Separator(16000, 4, images=True)
    images = np.concatenate([piece.images for piece in separator.feed(room.mix)])[separator.latency :]
    for microphone in range(4):
        truth = room.images[: len(images), :, microphone]
        assert si_sdr(truth[48000:], match(truth, images[:, :, microphone])[48000:]).min() > 9


def test_frozen_filters_are_linear_and_still_report_activity():
    mix, outputs = scene().mix, []
    for scale in (1, -0.5):
        separator = rtbss.Separator(16000, 4, linear=True)
        separator.process(mix[:64000])
        separator.learning = False
        outputs.append(separator.process(scale * mix[64000:])[32000:])
    assert np.abs(outputs[0] + 2 * outputs[1]).max() < 1e-4 < np.abs(outputs[0]).max()
    assert max(source.activity for source in separator.snapshot.sources) > 0.5
    separator.process(np.zeros((16000, 4)))
    assert [source.activity < 0.5 for source in separator.snapshot.sources] == [True, True]


def test_a_reset_forgets_the_sources_but_never_reuses_an_id():
    separator = rtbss.Separator(16000, 4)
    separator.process(scene().mix[:50000])
    separator.reset()
    assert separator.snapshot.sources == ()
    separator.process(scene().mix[50000:])
    assert [(source.id, source.slot) for source in separator.snapshot.sources] == [(3, 1), (4, 2)]


def test_detail_shows_the_masks_and_changes_no_sample():
    room = scene(2, 8, turns=(((0, 8),), ((0, 5),)))
    plain, detailed = run(room.mix), run(room.mix, detail=True)
    np.testing.assert_array_equal(plain.sources, detailed.sources)
    last = detailed.snapshots[-2]
    np.testing.assert_allclose(last.detail.masks.sum(1), 1, atol=1e-4)
    talker = max(last.sources, key=lambda source: source.relevance)
    speech = (last.detail.frequencies > 500) & (last.detail.frequencies < 3000)
    assert last.detail.masks[:, talker.slot - 1, speech].mean() > 0.6
    steering = np.exp(-2j * np.pi * last.detail.frequencies * np.array(talker.mixing.delays)[:, None])
    assert np.cos(np.angle(last.detail.responses[talker.slot - 1] / steering))[:, speech].mean() > 0.8


def test_integer_samples_are_scaled():
    whole = (scene().mix[:32000] * 32767).astype(np.int16)
    expected = rtbss.Separator(16000, 4).process(whole / 32768)
    np.testing.assert_array_equal(rtbss.Separator(16000, 4).process(whole), expected)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((16000, 1), {}, "only one microphone"),
        ((4000, 2), {}, "4000"),
        ((16000, 2), {"latency_ms": 4}, "from 8 to 2000"),
        ((16000, 2), {"sources": 0}, "from 1 to 16"),
        ((16000, 2), {"sources": 2.0}, "whole number"),
        ((16000, 2), {"latency": 32}, "no option 'latency'.*latency_ms"),
        ((16000, 4), {"array": "respeaker-usb", "ignore": (10, 20)}, "pairs of degrees"),
        ((16000, 2), {"ignore": ((0, 90),)}, "geometry"),
    ],
)
def test_bad_settings_name_their_cause(arguments, options, cause):
    with pytest.raises(rtbss.InputError, match=cause):
        rtbss.Separator(*arguments, **options)


def test_channels_may_be_any_sequence():
    assert rtbss.Separator(16000, 4, microphones=np.array([1, 3])).snapshot.microphones == (1, 3)


def test_a_transposed_block_is_refused():
    with pytest.raises(rtbss.InputError, match=r"\(samples, 4\)"):
        rtbss.Separator(16000, 4).process(np.zeros((4, 256)))


@settings(max_examples=12, phases=[Phase.generate])
@given(st.integers(8000, 96000), st.floats(8, 2000), st.integers(2, 5), st.booleans())
def test_any_rate_and_latency_pass_a_lone_talker_in_time(rate, latency_ms, microphones, images):
    voice = soxr.resample(speech(0, 3), 16000, rate)
    mix = np.column_stack([np.roll(voice, round(m * rate / 12000)) for m in range(microphones)])
    assert rtbss.Separator(rate, microphones, latency_ms=latency_ms).latency <= latency_ms * rate / 1000
    result = run(mix, rate, latency_ms=latency_ms, images=images, detail=True)
    assert len(result.snapshots) >= 11
    assert result.sources.shape[1] == 1
    assert si_sdr(voice[2 * rate :], result.sources[2 * rate :, 0]) > 15


def test_with_a_long_latency_snapshots_still_say_when_someone_spoke():
    snapshots = run(scene(1, 8, turns=(((3, 5),),)).mix, latency_ms=2000).snapshots
    times = [snapshot.time for snapshot in snapshots if any(source.activity > 0.5 for source in snapshot.sources)]
    assert (times[0], times[-1]) == pytest.approx((3.2, 5.2), abs=0.45)
