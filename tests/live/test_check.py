"""`rtbss check`, and the same diagnosis in a session."""

import numpy as np
import pytest
import soundfile as sf

from rtbss.live import check
from rtbss.live.plan import Plan
from tests.support.card import RESPEAKER, Card, until
from tests.support.command import rtbss
from tests.support.live import start
from tests.support.scenes import scene

RATE = 16000


def problems(outcome):
    """Each problem's line, with its cure."""
    found = outcome.out.partition("problem")[2].split("\n- ")[1:]
    assert outcome.code == bool(found)
    return found


def checked(tmp_path, audio, *words):
    sf.write(tmp_path / "input.wav", audio, RATE, "FLOAT")
    return rtbss("check", tmp_path / "input.wav", *words)


def test_a_sound_file_gets_its_facts_and_levels_and_no_problem(tmp_path):
    mix = scene().mix
    outcome = checked(tmp_path, np.column_stack([mix.mean(1), mix, 0 * mix[:, 0]]), "--array", "respeaker-usb")
    assert problems(outcome) == []
    rows = [line.split() for line in outcome.out.splitlines() if line[:7].strip().isdigit()]
    assert [row[1] for row in rows] == ["not", *4 * ["microphone"], "playback"]
    assert int(rows[1][2]) < 10 * np.log10(mix[:, 0].var()) < int(rows[1][3])
    assert "6 channels at 16000 Hz" in outcome.out
    assert "of one core" in outcome.out
    assert str(tmp_path) not in outcome.out


@pytest.mark.parametrize(
    ("spoil", "words", "said"),
    [
        (lambda mix: mix * [1, 1, 0, 1], (), ["channel 3", "Cure: if it should be a microphone, check its cable"]),
        (lambda mix: mix[:, [0, 1, 2, 1]], (), ["a copy of channel 2"]),
        (lambda mix: mix[:, [0, 0]], (), ["one microphone", "enhancements"]),
        (lambda mix: mix[:, :1], (), ["one microphone", "Cure: record with two or more"]),
        (lambda mix: mix[:, :2], ("--array", "respeaker-xvf3800"), ["6-channel firmware"]),
        (lambda mix: mix * [1, -1, 1, 1], (), ["channel 2 is inverted"]),
        (lambda mix: np.clip(8 * mix, -1, 1), (), ["clip", "gain"]),
        (lambda mix: mix / 1000, (), ["faint", "raise its gain"]),
        (lambda mix: 0 * mix, (), ["digital silence"]),
        (lambda mix: np.pad(mix, [(0, 0), (0, 4)]), ("--array", "respeaker-hat6"), ["--array respeaker-linear4"]),
        (lambda mix: np.pad(mix, [(0, 0), (1, 1)])[:, [0, 1, 4, 5, 2, 3]], ("--array", "respeaker-usb"), ["profile"]),
    ],
)
def test_each_fault_is_one_problem_with_its_cure(tmp_path, spoil, words, said):
    (problem,) = problems(checked(tmp_path, spoil(scene().mix), *words))
    assert [text for text in said if text not in problem] == []


def test_a_computer_that_is_too_slow_is_told_what_to_drop(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "MOST_LOAD", 1e-6)
    (problem,) = problems(checked(tmp_path, scene().mix[: 2 * RATE]))
    assert "does not keep up" in problem


def test_a_missing_file_gets_one_line(tmp_path):
    assert "absent.wav" in rtbss("check", tmp_path / "absent.wav").complaint


@pytest.mark.realtime
def test_a_device_is_listened_to_and_its_profile_named_but_not_changed():
    with Card(6, respeaker=True) as card:
        source = card.plug_usb(RESPEAKER, "analog-surround-21")
        card.play(np.pad(scene().mix, [(0, 0), (0, 2)]), "usb", times=20)
        found = problems(rtbss("check", "--seconds", 2))
        assert "only 3 of the 6 channels" in found[0]
        assert f"set-card-profile alsa_card.{RESPEAKER} output:analog-stereo+input:analog-surround-51" in found[0]
        assert "firmware" not in "".join(found)
        assert "Active Profile: output:analog-stereo+input:analog-surround-21" in card.pactl("list", "cards")

        card.pactl("set-source-mute", source, 1)
        assert "is muted" in problems(rtbss("check", "--seconds", 0.5))[1]
        assert "no input is named 'absent'" in problems(rtbss("check", "--input", "absent"))[0]


@pytest.mark.realtime
def test_a_session_says_the_same_by_itself_until_it_is_cured():
    with Card() as card, start(Plan("test_mic")) as session:
        (silence,) = until(lambda: session.status.findings)
        assert "digital silence" in silence
        card.play(scene().mix * [1, 1, 0, 1], times=10)
        until(lambda: any("channel 3" in line and "cable" in line for line in session.status.findings))
        assert silence not in session.status.findings
    told = [notice.text for notice in session.poll().notices]
    assert told.count(silence) == sum("left out channel 3" in line for line in told) == 1
    assert any("cable" in line for line in told)
