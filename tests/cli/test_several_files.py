"""`--merge` and `--join`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
import soxr

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError
from rtbss.offline.assembly import merged
from tests.support.command import read_sources, rtbss
from tests.support.measures import gains, si_sdr
from tests.support.rooms import in_turns, lapels
from tests.support.scenes import scene
from tests.support.speech import talkers

RATE = 16000
ROOM = scene(seconds=12)


def recorded(audio, late, ppm, rate):
    """As a device records it that starts `late` seconds after the first."""
    audio = soxr.resample(audio, RATE, rate * (1 + ppm * 1e-6))
    return (
        audio[round(late * rate) :]
        if late > 0
        else np.pad(audio.T, [*[(0, 0)] * (audio.ndim - 1), (round(-late * rate), 0)]).T
    )


def merge(*files):
    """Each is samples at `RATE`, or (samples, rate)."""
    pairs = [file if isinstance(file, tuple) else (file, RATE) for file in files]
    parts = [Reader.of(np.float32(audio).reshape(len(audio), -1), rate) for audio, rate in pairs]
    return merged([Path(f"{n}.wav") for n in range(len(parts))], parts)


@pytest.mark.parametrize(("late", "ppm", "rate"), [(0.7, 50, 16000), (-2.3, -140, 44100), (0, 25, 48000)])
def test_the_drift_between_devices_is_found_to_2_ppm_and_removed(late, ppm, rate):
    audio = merge(ROOM.mix[:, 0], (recorded(ROOM.mix[:, 2], late, ppm, rate), rate))
    both, words = audio.whole(), audio.notes[0].split()
    assert np.array_equal(both[:, 0], ROOM.mix[:, 0])
    assert float(words[2]) == pytest.approx(abs(late), abs=0.002)
    assert float(words[words.index("ppm") - 1]) == pytest.approx(abs(ppm), abs=2)


@pytest.mark.parametrize("kept", [slice(3 * RATE, None), slice(9 * RATE)])
def test_a_device_that_was_not_recording_is_said_to_be_and_no_drift_is_invented(kept):
    notes = merge(ROOM.mix[:, 0], ROOM.mix[kept, 2]).notes
    assert "1.wav was not recording for 3.0 s" in notes[-1]
    assert "ppm" not in "".join(notes)


def test_two_phones_separate_like_one_pair(tmp_path):
    sf.write(tmp_path / "one.wav", ROOM.mix[:, 0], RATE, "FLOAT")
    sf.write(tmp_path / "two.flac", recorded(ROOM.mix[:, 2], -1.5, 80, 44100), 44100)
    assert rtbss("separate", tmp_path / "one.wav", tmp_path / "two.flac", "--merge", "-o", tmp_path / "out").code == 0
    assert gains(ROOM.mix, ROOM.references, read_sources(tmp_path / "out")).mean() > 12


def test_the_tracks_of_a_second_device_move_together():
    second = recorded(ROOM.mix[:, 1:3], 0.9, 60, RATE)
    apart, together = merge(ROOM.mix[:, 0], *second.T).whole(), merge(ROOM.mix[:, 0], second).whole()
    assert si_sdr(together, apart).min() > 60


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROOM.mix,
        lambda: lapels(3, 3, True).sum(1),
        lambda: in_turns(talkers(2, 10)),
        lambda: np.column_stack([0 * ROOM.mix[:, 0], ROOM.mix[:, :2]]),
    ],
    ids=["array", "lapels", "call", "dead"],
)
def test_files_that_share_a_clock_keep_their_samples(make):
    audio = merge(*make().T)
    assert (np.array_equal(audio.whole(), make()), audio.notes) == (True, ())


@pytest.mark.parametrize("seconds", [12, 5])
def test_files_that_do_not_belong_together_are_refused(seconds):
    with pytest.raises(InputError, match=r"1\.wav .* shares no sound with 0\.wav"):
        merge(ROOM.mix[:, 0], talkers(3, seconds)[:, 2])


def test_parts_are_joined_in_the_order_of_their_numbers(tmp_path):
    parts = dict(zip((8, 9, 10), np.split(ROOM.mix[: 4 * RATE], [20001, 40000]), strict=True))
    for number, part in parts.items():
        sf.write(tmp_path / f"take{number}.wav", part, RATE, "FLOAT")
    files = sorted(tmp_path.glob("take*.wav"))
    assert rtbss("separate", *files, "--join", "-o", tmp_path / "out", "--method", "wpe").code == 0
    whole = read_sources(tmp_path / "out")[:, 0] + sf.read(tmp_path / "out" / "residual.wav")[0]
    np.testing.assert_allclose(whole, ROOM.mix[: 4 * RATE, 0], atol=1e-6)
    sf.write(files[0], parts[10][:, :2], RATE)
    assert "not parts of one recording" in rtbss("separate", *files, "--join", "-o", tmp_path / "other").complaint
