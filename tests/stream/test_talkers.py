"""Counting, following and keeping talkers, with no count given."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import rtbss
from rtbss.offline.scenes.noises import machine
from rtbss.offline.simulate import Talker, simulate
from rtbss.stream.tuning import Tuning
from rtbss.tracking.constants import Constants
from tests.support.measures import gains, match, si_sdr
from tests.support.scenes import PUCK, scene
from tests.support.speech import speech
from tests.support.stream import run

RATE = 16000


def after(seconds):
    return slice(seconds * RATE, None)


@pytest.mark.parametrize("array", [PUCK, None, PUCK[[2, 0, 1, 3]] * 3], ids=["right", "none", "wrong"])
def test_three_talkers_are_counted_and_separated_whatever_the_geometry(array):
    room = scene(3, 10)
    sources = run(room.mix, array=array).sources
    assert sources.shape[1] == 3
    assert gains(room.mix, room.references, sources, after(4)).min() > 8


@pytest.mark.parametrize("start", [3.0, 3.08, 3.16])
def test_a_newcomer_is_heard_within_a_third_of_a_second_over_another_talker(start):
    room = scene(2, 6, turns=(((0, 6),), ((start, 6),)))
    spoken, heard = (
        np.argmax(np.abs(audio[:, 1]) > 0.1 * np.abs(room.references[:, 1]).max())
        for audio in (room.references, run(room.mix).sources)
    )
    assert -0.05 < (heard - spoken) / RATE < 0.33


def test_a_talker_twelve_decibels_softer_and_forty_degrees_away_is_found():
    cast = [Talker(speech(0, 8), 30, 0, ()), Talker(speech(1, 8), 70, 0, ())]
    room = simulate(cast, PUCK, seconds=8, rate=RATE, rt60=0.3, snr=40, seed=0)
    mix = room.mix - 0.75 * room.images[:, 1]
    sources = run(mix).sources
    assert sources.shape[1] == 2
    assert gains(mix, room.references * [1, 0.25], sources, after(4))[1] > 10


def test_a_lone_talker_passes_whole_on_one_output():
    room = scene(1)
    sources = run(room.mix).sources
    assert sources.shape[1] == 1
    assert si_sdr(room.references[RATE:], sources[RATE:]) > 22


def test_more_talkers_than_microphones():
    room = scene(3, 10, 2)
    sources = run(room.mix).sources
    assert sources.shape[1] == 3
    assert gains(room.mix, room.references, sources, after(4)).mean() > 6


def test_noise_alone_is_no_talker():
    rng = np.random.default_rng(0)
    hertz = np.fft.rfftfreq(60 * RATE, 1 / RATE)[:, None]
    field = np.zeros((len(hertz), 4), complex)
    for direction in rng.normal(size=(12, 3)):
        delays = PUCK @ direction / np.linalg.norm(direction) / 343
        field += rng.normal(size=(len(hertz), 2)).view(complex) * np.exp(2j * np.pi * hertz * delays)
    noise = np.fft.irfft(field / np.sqrt(hertz + 50), axis=0)
    assert run(0.05 * noise / noise.std(), array=PUCK).sources.shape[1] == 0


@pytest.mark.parametrize("decay", [0.003, 0.015])
def test_knocks_are_no_talker_alone_or_over_speech(decay):
    since = (np.arange(8 * RATE) + RATE) % (2 * RATE) / RATE
    knocks = np.random.default_rng(0).normal(size=8 * RATE) * np.exp(-since / decay)
    mix = simulate([Talker(knocks, 250, 0, ())], PUCK, seconds=8, rate=RATE, rt60=0.2, snr=20, seed=0).mix
    assert run(mix, array=PUCK).sources.shape[1] == 0
    assert run(scene().mix + mix * scene().mix.max() / mix.max(), array=PUCK).sources.shape[1] == 2


def test_a_walking_talker_is_followed_on_one_output():
    room = scene(2, 12, azimuths=(0, 200), walk=90)
    result = run(room.mix, array=PUCK)
    assert result.sources.shape[1] == 2
    assert gains(room.mix, room.references, result.sources, after(3)).min() > 6
    later = [snapshot for snapshot in result.snapshots if snapshot.time > 2]
    errors = [min(abs(source.azimuth - 7.5 * snapshot.time) for source in snapshot.sources) for snapshot in later]
    assert np.percentile(errors, 75) < 6


def test_a_talker_comes_back_on_the_same_output_after_twenty_seconds():
    room = scene(2, 32, turns=(((0, 6), (26, 32)), ((0, 32),)))
    result = run(room.mix)
    assert result.sources.shape[1] == 2
    assert gains(room.mix, room.references, result.sources, after(26)).min() > 10
    quiet = match(room.references, result.sources)[8 * RATE : 26 * RATE, 0]
    assert 10 * np.log10(np.mean(quiet**2) / np.mean(room.references[:, 1] ** 2)) < -25
    meanwhile = [snapshot for snapshot in result.snapshots if 8 < snapshot.time < 26]
    assert max(min(source.activity for source in snapshot.sources) for snapshot in meanwhile) < 0.5


def test_more_people_than_slots_each_get_an_id():
    room = scene(4, 16, turns=tuple(((4 * n, 4 * n + 4),) for n in range(4)))
    result = run(room.mix, max_sources=2)
    assert result.sources.shape[1] == 4
    assert si_sdr(room.references, result.sources).min() > 5


@pytest.mark.parametrize(("second_voice", "kept"), [(0, True), (1, False)], ids=["jumps", "is replaced"])
def test_an_output_goes_with_the_voice_not_the_seat(second_voice, kept):
    cast = [Talker(speech(0, 16), 30, 0, ((0, 9),)), Talker(speech(second_voice, 16), 130, 0, ((9, 16),))]
    result = run(simulate(cast, PUCK, seconds=16, rate=RATE, rt60=0.2, snr=30, seed=0).mix, array=PUCK)
    talker = min(result.snapshots[-1].sources, key=lambda source: abs(source.azimuth - 130))
    assert talker.azimuth == pytest.approx(130, abs=5)
    assert talker.id == (1 if kept else 2)


def test_a_talker_who_moves_on_in_steps_ends_as_one_source():
    steps = [(30, (0, 6)), (42, (6, 6.3)), (54, (6.3, 6.6)), (66, (6.6, 11))]
    cast = [Talker(speech(0, 11, start=turn[0]), azimuth, 0, (turn,)) for azimuth, turn in steps]
    room = simulate(cast, PUCK, seconds=11, rate=RATE, rt60=0.2, snr=30, seed=0)
    sources = run(room.mix, array=PUCK).sources
    assert si_sdr(room.references.sum(1), sources[:, 0]) > 10
    assert sources.shape[1] <= 2


def test_at_the_end_a_likely_pair_is_merged():
    cast = [Talker(speech(0, 9), 30, 0, ((0, 7),)), Talker(speech(0, 9), 130, 0, ((7, 9),))]
    mix = simulate(cast, PUCK, seconds=9, rate=RATE, rt60=0.2, snr=30, seed=0).mix
    tuning = Tuning(Constants(merge_odds=np.inf, final_odds=-5))
    separator = rtbss.Separator(RATE, 4, tuning=tuning)
    assert separator.feed(mix)[-1].ids[:2] == (1, 2)
    (last,) = separator.finish()
    assert (last.snapshots[0].merges, last.ids[:2], len(last.audio)) == (((2, 1),), (1, 0), 0)
    sources = run(mix, tuning=tuning).sources
    assert sources.shape[1] == 1
    assert si_sdr(mix[:, 0], sources[:, 0]) > 10


def test_a_birth_leaves_the_level_of_the_other_talker_alone():
    room = scene(2, 8, turns=(((0, 8),), ((5, 8),)))
    own, truth = (x[4 * RATE : 6 * RATE, 0].reshape(-1, 1600) for x in (run(room.mix).sources, room.references))
    power = (truth**2).sum(1)
    loud = power > power.mean()
    assert np.abs(20 * np.log10((own * truth).sum(1)[loud] / power[loud])).max() < 2


def beside_a_fan(snr, seconds=8):
    """A talker at 30 degrees and a machine at 200: the mixture, and each at the first microphone."""
    fan = sosfilt(
        butter(4, 120, "high", fs=RATE, output="sos"), machine(seconds * RATE, RATE, np.random.default_rng(4))
    )
    cast = [Talker(speech(0, seconds), 30, 0, ((1.5, seconds),)), Talker(fan, 200, level=-snr)]
    room = simulate(cast, PUCK, seconds=seconds, rate=RATE, rt60=0.3, snr=35, seed=0)
    return room.mix, room.references


def test_a_fan_is_cancelled_and_gets_no_output():
    mix, references = beside_a_fan(0)
    sources = run(mix).sources
    assert sources.shape[1] == 1
    assert gains(mix, references[:, :1], sources, after(3)) > 8


def test_with_sounds_the_fan_is_a_source_of_its_own_kind():
    mix, references = beside_a_fan(0)
    result = run(mix, array=PUCK, sounds=True)
    assert {(source.kind, round(source.azimuth, -1)) for source in result.snapshots[-1].sources} == {
        ("sound", 200),
        ("speech", 30),
    }
    assert gains(mix, references, result.sources, after(4)).min() > 6


@pytest.mark.parametrize(("latency_ms", "least"), [(32, 8), (256, 10), (1000, 10)])
def test_a_first_word_is_whole_and_on_its_talkers_output(latency_ms, least):
    room, first = scene(2, 6, turns=(((0, 3),), ((3.5, 6),))), slice(round(3.5 * RATE), round(3.9 * RATE))
    word, truth = run(room.mix, latency_ms=latency_ms).sources[first], room.references[first, 1]
    assert si_sdr(truth, word[:, 1]) > least
    assert word[:, 0].var() < 0.1 * truth.var()


def test_live_a_first_word_goes_out_on_the_slot_that_its_talker_then_gets():
    room = scene(2, 6, turns=(((0, 3),), ((3.5, 6),)))
    pieces = rtbss.Separator(RATE, 4).feed(room.mix)
    nameless = [piece for piece in pieces if piece.start >= 3.4 * RATE and not piece.ids[1]]
    early, truth = (
        np.concatenate([p.audio for p in nameless]),
        room.references[nameless[0].start : nameless[-1].stop, 1],
    )
    assert early[:, 1].var() > 0.25 * truth.var() > 0
    assert not early[:, 2:].any()
    assert pieces[-1].ids[:3] == (1, 2, 0)


@pytest.mark.parametrize(("linear", "bought"), [(False, 3), (True, 2)])
def test_two_seconds_of_latency_buy_decibels_in_a_reverberant_room(linear, bought):
    room = scene(2, 10, rt60=0.5)
    soon, late = (run(room.mix, latency_ms=ms, linear=linear).sources for ms in (32, 2000))
    assert gains(room.mix, room.references, late).mean() > gains(room.mix, room.references, soon).mean() + bought


@pytest.mark.parametrize("latency_ms", [32, 1000])
def test_talkers_with_a_lapel_each_are_written_as_their_own_hears_them(latency_ms):
    cast = [Talker(speech(0, 10), 0, 0, ((0, 6),), 0, 0.7), Talker(speech(1, 10), 180, 0, ((4, 10),), 0, 0.7)]
    room = simulate(cast, np.array([[0.55, 0, 0], [-0.55, 0, 0]]), seconds=10, rate=RATE, rt60=0.3, snr=50, seed=0)
    result = rtbss.separate(room.mix, RATE, method="stream", latency_ms=latency_ms)
    own = np.column_stack([room.images[:, k, k] for k in range(2)])
    assert result.microphones == (1, 2)
    assert (si_sdr(own, result.sources) > si_sdr(own, room.mix) + 3).all()
    assert np.abs(20 * np.log10(result.sources.std(0) / own.std(0))).max() < 1.5


def test_a_silent_talkers_network_sleeps():
    separator = rtbss.Separator(RATE, 4)
    out = separator.process(scene(2, 8, turns=(((0, 3),), ((3, 8),))).mix)[5 * RATE :]
    assert out[:, 1].any()
    assert np.mean(out[:, 0] == 0) > 0.6


@pytest.mark.parametrize("focus", ["near", 200])
def test_the_focus_waits_for_its_talker_and_passes_nobody_else(focus):
    cast = [Talker(speech(1, 9), 30, 0, ((0, 3), (6, 9)), -3, 2.2), Talker(speech(0, 9), 200, 0, ((3, 7),), 0, 0.35)]
    room = simulate(cast, PUCK, seconds=9, rate=RATE, rt60=0.4, snr=30, seed=0)
    sources = run(room.mix, array=PUCK, focus=focus).sources
    assert sources.shape[1] == 1
    assert not sources[: 3 * RATE].any()
    assert gains(room.mix, room.references[:, 1:], sources, after(4)) > 9


def test_the_focus_has_a_close_voices_first_word_whatever_the_block_size():
    room = simulate(
        [Talker(speech(0, 3), 200, 0, ((1, 3),), 0, 0.4)], PUCK, seconds=3, rate=RATE, rt60=0.4, snr=30, seed=0
    )
    whole, separator = rtbss.Separator(RATE, 4, focus="near").process(room.mix), rtbss.Separator(RATE, 4, focus="near")
    assert np.array_equal(np.vstack([separator.process(block) for block in np.array_split(room.mix, 457)]), whole)
    word = slice(RATE, round(1.6 * RATE))
    assert si_sdr(room.references[word, 0], whole[separator.latency :][word, 0]) > 6


def test_talkers_get_their_outputs_back_when_the_array_is_turned():
    cast = [
        Talker(speech(voice, 12), seat + turn, 0, (turns,))
        for voice, seat in enumerate((30, 170))
        for turn, turns in ((0, (0, 7)), (60, (7, 12)))
    ]
    result = run(simulate(cast, PUCK, seconds=12, rate=RATE, rt60=0.2, snr=30, seed=0).mix, array=PUCK)
    before, later = (next(s for s in result.snapshots if s.time > time).sources for time in (6.5, 11.5))
    turns = {source.id: source.azimuth for source in later}
    assert [turns[source.id] - source.azimuth for source in before] == pytest.approx([60, 60], abs=8)
    assert len(later) == 2


def test_a_whole_circle_can_be_ignored():
    assert run(scene().mix, array=PUCK, ignore=((0, 360),)).sources.shape[1] == 0


def test_an_ignored_direction_gets_no_output_and_is_cancelled():
    room = scene(2, azimuths=(350, 130))
    sources = run(room.mix, array=PUCK, ignore=((330, 20),)).sources
    assert sources.shape[1] == 1
    assert gains(room.mix, room.references[:, 1:], sources, after(3)) > 10


@pytest.mark.parametrize("start", [0, 7])
def test_the_devices_own_loudspeaker_is_no_talker(start):
    room = scene(2, 12, turns=(((start, 12),), ((0, 12),)), snr=45)
    sources = run(np.column_stack([room.mix, speech(1, 12)]), playback=(5,)).sources
    assert sources.shape[1] == 1
    assert gains(room.mix, room.references[:, :1], sources, after(8)) > 18
