"""Inputs as cheap hardware gives them come out like the clean one."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rtbss
from tests.support.measures import gains
from tests.support.scenes import scene
from tests.support.speech import talkers
from tests.support.stream import run

SETTLED = slice(64000, None)


def gain(sources, part=SETTLED):
    return gains(scene().mix, scene().references, sources, part).mean()


def warnings(result):
    return [line for snapshot in result.snapshots for line in snapshot.warnings]


@pytest.mark.parametrize("flaw", ["quiet", "offset", "hum", "gains"])
def test_a_flaw_costs_under_a_decibel(flaw):
    mix = scene().mix
    phase = 2 * np.pi * 50 * np.arange(len(mix))[:, None] / 16000
    flawed = {
        "quiet": mix * 10 ** (-70 / 20) / mix.std(),
        "offset": mix + np.array([0.01, -0.01, 0.005, 0]),
        "hum": mix + 0.2 * mix.std() * (np.sin(phase) + 0.25 * np.sin(3 * phase)),
        "gains": mix * [1, 2, 0.5, 1.4],
    }[flaw]
    result = run(flawed)
    assert gain(result.sources) > gain(run(mix).sources) - 1
    assert warnings(result) == []


@pytest.mark.parametrize(("place", "copied"), [(0, False), (2, False), (3, True)])
def test_a_dead_or_copied_channel_is_left_out_and_named(place, copied):
    mix = scene().mix
    result = run(np.insert(mix, place, mix[:, 0] * copied, axis=1))
    assert gain(result.sources) > gain(run(mix).sources) - 0.5
    assert [f"channel {place + 1}" in line for line in warnings(result)] == [True]
    assert list(result.snapshots[-1].left_out) == [place + 1]


def test_talkers_keep_their_outputs_when_a_microphone_dies():
    mix = scene().mix.copy()
    mix[48000:, 2] = 0
    sources = run(mix).sources
    assert sources.shape[1] == 2
    assert gain(sources, slice(96000, None)) > 8


def test_digital_silence_gives_silence_and_costs_nothing():
    mix, gap = scene().mix, np.zeros((60 * 16000, 4), np.float32)
    sources = run(np.concatenate([gap[:38400], mix[:64000], gap, mix[64000:]])).sources[38400:]
    assert sources.shape[1] == 2
    assert np.abs(sources[96000 : 60 * 16000]).max() < 1e-9
    assert gain(np.delete(sources, np.s_[64000 : 64000 + len(gap)], 0)) > gain(run(mix).sources) - 2.5


@pytest.mark.parametrize("seed", [3, 4])
def test_clipping_makes_no_talker(seed):
    mix = scene(seed=seed).mix.copy()
    mix[16000:24000] = np.clip(mix[16000:24000] * 12, -1, 1)
    assert run(mix).sources.shape[1] == 2


def test_both_talkers_are_found_though_the_input_never_stops_clipping():
    sources = run(np.clip(scene().mix / scene().mix.std(), -1, 1)).sources
    found = gains(scene().mix, scene().references, sources, slice(96000, None))
    assert sources.shape[1] == 2
    assert found.min() > 1
    assert found.mean() > 3


@pytest.mark.parametrize("flaw", ["NaN", "clip"])
def test_a_fault_gives_one_warning_and_is_got_over(flaw):
    mix = scene().mix.copy()
    if flaw == "NaN":
        mix[[30000, 30500, 41000], [0, 1, 2]] = np.nan, np.inf, 1e30
    else:
        mix[32000:40000] = np.clip(mix[32000:40000] * 12, -1, 1)
    result = run(mix)
    assert np.isfinite(result.sources).all()
    assert [flaw in line for line in warnings(result)] == [True]
    assert gain(result.sources, slice(96000, None)) > gain(run(scene().mix).sources, slice(96000, None)) - 2


@pytest.mark.parametrize("channel", [0, 2])
def test_a_microphone_that_returns_changes_no_id_and_leaves_no_gap(channel):
    mix = scene().mix.copy()
    mix[48000:64000, channel] = 0
    result = run(mix)
    assert {source.id for snapshot in result.snapshots for source in snapshot.sources} == {1, 2}
    assert gain(result.sources, slice(80000, None)) > 14
    heard, spoken = (
        np.square(x[52000:76000].sum(1)).reshape(-1, 800).sum(1) for x in (result.sources, scene().references)
    )
    assert (heard > 0.01 * spoken)[spoken > 0.1 * spoken.mean()].mean() > 0.9


def test_outputs_go_on_when_a_microphone_dies_while_learning_is_frozen():
    room, separator = scene(), rtbss.Separator(16000, 4)
    before = separator.process(room.mix[:56000])
    separator.learning = False
    after = separator.process(np.concatenate([room.mix[56000:] * [1, 1, 0, 1], np.zeros((separator.latency, 4))]))
    assert [source.id for source in separator.snapshot.sources] == [1, 2]
    assert gain(np.concatenate([before, after])[separator.latency :, :2], slice(72000, None)) > 7


@settings(max_examples=12, phases=[Phase.generate])
@given(
    st.integers(2, 16),
    st.sampled_from([0, 1e-7, 1e-4, 1e-2]),
    st.sampled_from([1e-3, 0.3, 3]),
    st.sampled_from([1e-6, 1, 1e3]),
    st.booleans(),
    st.integers(0, 99),
)
def test_no_output_is_six_decibels_over_the_input_however_dependent_the_channels(
    size, noise, spread, level, linear, seed
):
    rng, hertz = np.random.default_rng(seed), np.fft.rfftfreq(32000)[:, None, None]
    mixing = rng.uniform(0.5, 1.5, (2, size)) * np.exp(-2j * np.pi * hertz * spread * rng.normal(size=(2, size)))
    mix = np.fft.irfft(np.einsum("fk,fkm->fm", np.fft.rfft(talkers(2, 2), axis=0), mixing), axis=0)
    mix = level * (mix + noise * rng.normal(size=mix.shape))
    separator = rtbss.Separator(16000, size, microphones=range(1, size + 1), linear=linear)
    assert 0.1 < np.abs(separator.process(mix)).max() / np.abs(mix).max() < 10 ** (6 / 20)
    # The filters themselves are sound, and not merely clipped.
    assert np.abs(separator._chain.learner.renderer.signals.taps).max() < 300
