import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from rtbss.errors import InputError
from rtbss.io.audio import open_audio, read_audio
from tests.support.codecs import encode
from tests.support.speech import talkers

AUDIO = talkers(2, seconds=1.5)


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("a.wav", {"subtype": "PCM_U8"}, 1e-2),
        ("a.wav", {"subtype": "PCM_24", "endian": "BIG"}, 1e-6),
        ("a.wav", {"subtype": "DOUBLE", "format": "RF64"}, 0),
        ("é 1.WAV", {"subtype": "FLOAT", "format": "WAVEX"}, 0),
        ("a.raw", {"format": "FLAC"}, 1e-4),
        ("a.aiff", {}, 1e-4),
        ("a.ogg", {}, 0.1),
        ("a.mp3", {}, 0.1),
    ],
)
def test_every_encoding_reads_right_at_any_position(tmp_path, name, options, tolerance):
    sf.write(tmp_path / name, AUDIO, 16000, **options)
    with open_audio(tmp_path / name) as audio:
        whole = audio.whole()
        assert np.array_equal(audio.read(7001, 9000), whole[7001:9000])
        assert np.array_equal(np.concatenate(list(audio.blocks(1000))), whole)
    assert np.abs(whole - AUDIO).max() <= tolerance


def test_a_flac_of_unstated_length_reads_whole(tmp_path):
    sf.write(path := tmp_path / "a.flac", AUDIO, 16000)
    stated = sf.read(path, dtype="float32")[0]
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)  # the low 32 bits of STREAMINFO's sample count
    path.write_bytes(data)
    assert np.array_equal(read_audio(path)[0], stated)


@pytest.mark.parametrize(("codec", "container"), [("aac", "mp4"), ("libopus", "matroska")])
def test_tags_that_are_not_utf_8_do_not_matter(tmp_path, codec, container):
    encode(path := tmp_path / "a", [AUDIO], 48000, codec, container)
    clean, data = read_audio(path)[0], path.read_bytes()
    assert b"Lavf" in data  # the encoder's tag
    path.write_bytes(data.replace(b"Lavf", b"L\xe9\xe8f"))
    assert np.array_equal(read_audio(path)[0], clean)


def indexless_movie(path):
    encode(path, [AUDIO], 16000, "aac", "mp4")
    path.write_bytes(path.read_bytes()[:3000])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("not sound " * 20), "not audio"),
        (lambda path: sf.write(path, AUDIO[:0], 16000), "no audio"),
        (lambda path: sf.write(path, np.zeros((9, 65)), 16000), "65 channels"),
        (lambda path: sf.write(path, AUDIO, 10**6), "1000000 Hz"),
        (indexless_movie, "cut off"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "take.wav")
    with pytest.raises(InputError, match=f"take.wav.*{cause}"):
        read_audio(tmp_path / "take.wav")


def error_db(path, truth):
    with open_audio(path) as audio:
        found = audio.whole()
        assert audio.notes == ()
    assert found.shape == truth.shape
    return 10 * np.log10(np.sum((found - truth) ** 2) / np.sum(truth**2) + 1e-20)


@pytest.mark.parametrize(
    ("container", "codec", "most"),
    [("ipod", "aac", -15), ("mov", "pcm_s16le", -60), ("matroska", "flac", -60), ("webm", "libopus", -10)],
)
def test_what_phones_and_cameras_write_is_read_in_step_with_every_track(tmp_path, container, codec, most):
    first, second = talkers(2, 1.5, 48000), talkers(3, 1.5, 48000)[:, 2:]
    encode(tmp_path / "take", [first, second], 48000, codec, container)
    assert error_db(tmp_path / "take", np.hstack([first, second])) < most


def test_an_mp3_with_no_length_header_is_read_to_its_end(tmp_path):
    loud_then_quiet = np.vstack([talkers(2, 1), 1e-4 * talkers(2, 5)])  # a guess from the first frames falls short
    encode(tmp_path / "a.mp3", [loud_then_quiet], 16000, "libmp3lame", "mp3", write_xing="0")
    with open_audio(tmp_path / "a.mp3") as audio:
        assert (6 <= audio.length / 16000 < 6.15, audio.notes) == (True, ())


@pytest.mark.parametrize("second_rate", [16000, 48000])
def test_every_link_of_a_chained_ogg_is_read(tmp_path, second_rate):
    sf.write(tmp_path / "a.ogg", AUDIO, 16000)
    sf.write(tmp_path / "b.ogg", talkers(2, 1.5, second_rate), second_rate)
    (tmp_path / "both.ogg").write_bytes((tmp_path / "a.ogg").read_bytes() + (tmp_path / "b.ogg").read_bytes())
    assert error_db(tmp_path / "both.ogg", np.vstack([AUDIO, AUDIO])) < -12


@pytest.mark.parametrize("stated", [0, 4000, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_wav_with_stale_sizes_is_read_to_its_end(tmp_path, stated, subtype):
    sf.write(path := tmp_path / "a.wav", AUDIO, 16000, subtype)
    data = bytearray(path.read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", min(stated + 36, 0xFFFFFFFF)), struct.pack("<I", stated)
    path.write_bytes(data)
    assert error_db(path, AUDIO) < -60


def test_chunks_after_the_samples_are_not_taken_for_samples(tmp_path):
    sf.write(path := tmp_path / "a.wav", AUDIO, 16000, "PCM_16")
    path.write_bytes(path.read_bytes() + b"iXML" + struct.pack("<I", 400) + b"<x/>" * 100)
    assert error_db(path, AUDIO) < -60


@pytest.mark.parametrize("saturated", [False, True])
def test_a_plain_wav_past_4_gib_is_read_to_its_end(tmp_path, saturated):
    sf.write(path := tmp_path / "a.wav", AUDIO, 16000, "PCM_16")
    head, samples = bytearray(path.read_bytes()[:44]), path.read_bytes()[44:]
    size = 2**32 + 4000 + len(samples)
    head[4:8], head[40:44] = (struct.pack("<I", 0xFFFFFFFF if saturated else n % 2**32) for n in (size + 36, size))
    with path.open("wb") as file:
        file.write(head)
        file.seek(44 + size - len(samples))  # the gap takes no room on disk
        file.write(samples)
    with open_audio(path) as audio:
        assert audio.length == size // 4
        assert np.abs(audio.read(audio.length - len(AUDIO), audio.length) - AUDIO).max() < 1e-4
    path.unlink()


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.flac"])
def test_a_file_that_is_cut_short_gives_what_it_has_and_the_seconds_lost(tmp_path, name):
    sf.write(path := tmp_path / name, whole := talkers(2, 4), 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with open_audio(path) as audio:
        assert audio.length > 24000
        assert np.abs(audio.whole() - whole[: audio.length]).max() < 1e-4
        assert f"cut short: {4 - audio.length / 16000:.2f} s are lost" in audio.notes[0]


def test_what_follows_damage_keeps_its_time(tmp_path):
    sf.write(path := tmp_path / "a.flac", whole := talkers(2, 4), 16000)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 9000] = bytes(9000)
    path.write_bytes(data)
    with open_audio(path) as audio:
        wrong = np.abs(audio.whole() - whole).max(1) > 1e-4
        lost = float(audio.notes[0].split("damaged: ")[1].split()[0])
    assert not wrong[:24000].any() and not wrong[-16000:].any()
    assert np.ptp(np.flatnonzero(wrong)) / 16000 == pytest.approx(lost, abs=0.27)


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sf.write("other.wav", AUDIO, 16000)
    Path("list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match=r"list\.wav"):
        read_audio(Path("list.wav"))
