import numpy as np
import pytest

from rtbss.stream.echo import EchoCanceller
from tests.support.echoes import responses, through
from tests.support.speech import speech


def run(microphones, playback, rate=16000, hop=128, learning=lambda start: True):
    playback = playback.reshape(len(playback), -1).astype(np.float32)
    block, out = EchoCanceller(rate, microphones.shape[1], playback.shape[1], hop), []
    for start in range(0, len(playback) - hop + 1, hop):
        out.append(block.process(microphones[start : start + hop].T, playback[start : start + hop].T, learning(start)))
    return np.hstack(out).T


def call(seconds=14, rate=16000, channels=2):
    """The playback, its echo, and a person who speaks over it throughout, 10 dB below the echo."""
    playback = speech(1, seconds, rate)
    person = through(speech(0, seconds, rate), responses(channels, 0.3, rate, seed=1))
    return playback, 3 * through(playback, responses(channels, 0.2, rate)), person


def reduction(echo, person, out, rate=16000):
    """dB less echo in the last four seconds, at the worst microphone. Harm to the person counts as echo."""
    last = slice(len(out) - 4 * rate, len(out))
    return np.min(10 * np.log10((echo[last] ** 2).sum(0) / ((out[last] - person[last]) ** 2).sum(0)))


@pytest.mark.parametrize("rate, channels, hop", [(16000, 4, 128), (8000, 2, 17), (44100, 2, 353), (16000, 2, 1500)])
def test_there_is_20_db_less_echo_while_a_person_speaks(rate, channels, hop):
    playback, echo, person = call(rate=rate, channels=channels)
    assert reduction(echo, person, run(echo + person, playback, rate, hop), rate) > 20


@pytest.mark.parametrize("heard, played", [(1e-3, 1), (1, 1e-3)])
def test_levels_do_not_matter(heard, played):
    playback, echo, person = call()
    assert reduction(echo, person, run((echo + person) * heard, playback * played) / heard) > 20


def test_two_loudspeakers_are_cancelled():
    left, echo, person = call(20)
    right = speech(2, 20)
    echo = echo + 3 * through(right, responses(2, 0.2, seed=2))
    assert reduction(echo, person, run(echo + person, np.column_stack([left, right]))) > 20


@pytest.mark.parametrize("change", ["moved", "turned up", "late"])
def test_it_learns_a_new_path(change):
    playback, echo, person = call(24)
    before = {"moved": echo[:, ::-1], "turned up": 0 * echo, "late": np.roll(echo, 1300, 0)}[change]
    before, after = (echo, before) if change == "late" else (before, echo)
    echo = np.concatenate([before[: 6 * 16000], after[6 * 16000 :]])
    assert reduction(echo, person, run(echo + person, playback)) > 20


@pytest.mark.parametrize("floor", [0, 1e-5])
def test_nothing_changes_while_the_playback_is_silent_or_only_hisses(floor):
    person = call(8)[2]
    np.testing.assert_array_equal(run(person, np.random.default_rng(0).normal(0, floor, len(person))), person)


def test_the_path_outlives_a_pause_a_mute_and_frozen_learning():
    playback, echo, person = call()
    pause, again = np.zeros((5 * 16000, 2), np.float32), slice(4 * 16000)
    played = np.concatenate([playback, pause[:, 0], playback[: len(pause)], pause[:, 0], playback[again]])
    heard = np.concatenate([echo + person, pause, pause, pause, (echo + person)[again]])
    out = run(heard, played, learning=lambda start: start < len(heard) - 4 * 16000)
    assert not out[len(echo) : -4 * 16000].any()
    assert reduction(echo[again], person[again], out[-4 * 16000 :]) > 20


def test_no_output_depends_on_a_later_input():
    playback, echo, _ = call(3)
    changed = playback.copy()
    changed[32_050:] *= -1
    out = run(echo, playback)
    np.testing.assert_array_equal(out[:32_050], run(echo, changed)[:32_050])
    assert np.sum(out[24_000:] ** 2) < 0.1 * np.sum(echo[24_000:] ** 2)
