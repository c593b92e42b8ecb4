import numpy as np
import pytest
import soundfile as sf

from rtbss.errors import InputError, OutputError
from rtbss.io import recording
from rtbss.io.recording import RecordingWriter, open_recording

AUDIO = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
VERSION_1 = """{"format": "rtbss-recording", "version": 1, "rtbss": "0.1.0", "started": "2027-01-02T07:00:00+00:00",
 "rate": 48000, "channels": 3, "input": "card", "work_rate": 16000, "from_start": true,
 "settings": {"array": {"name": "a", "mics": [[0, 0, 0], [0.1, 0, 0]], "microphones": [1, 2], "playback": [3],
  "channels": 3, "rate": null}, "microphones": null, "sources": null, "max_sources": 6, "latency_ms": 32,
  "linear": false, "images": false, "dereverb": false, "playback": null, "ignore": [[10, 40]]}}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "PART_BYTES", 4000)
    writer = RecordingWriter(tmp_path / "raw", 8000, 3, {})
    for number, block in enumerate(np.split(AUDIO, [10, 700])):
        writer.write([block], [{"type": "reset", "sample": number}])
    return tmp_path / "raw"


def test_parts_are_plain_wav_files_that_read_as_one(folder):
    parts = sorted(folder.glob("*.wav"))
    assert len(parts) == 4
    assert max(part.stat().st_size for part in parts) <= 4000
    assert np.array_equal(np.vstack([sf.read(part, dtype="float32")[0] for part in parts]), AUDIO)
    with open_recording(folder) as opened:
        for start, stop in np.sort(np.random.default_rng(0).integers(0, 1001, (40, 2))):
            assert np.array_equal(opened.audio.read(start, stop), AUDIO[start:stop])


def test_what_a_kill_leaves_unfinished_is_passed_over(folder):
    (folder / "audio-0005.wav").write_bytes(bytes(94) + b"samples")
    with (folder / "events.jsonl").open("a") as file:
        file.write('{"type": "fre')
    with open_recording(folder) as opened:
        assert (opened.audio.length, len(opened.events)) == (1000, 3)


def test_missing_parts_or_a_newer_format_are_refused_by_name(folder):
    (folder / "audio-0002.wav").rename(folder / "audio-9999.wav")
    with pytest.raises(InputError, match="audio-0002"), open_recording(folder):
        pass
    (folder / "recording.json").write_text(VERSION_1.replace('"version": 1', '"version": 2'))
    with pytest.raises(InputError, match="version 2; upgrade"), open_recording(folder):
        pass


def test_a_recording_is_never_overwritten(folder):
    with pytest.raises(OutputError, match="already exists"):
        RecordingWriter(folder, 8000, 3, {})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_version_1_opens_also_after_an_editor_has_saved_it(tmp_path, encoding, newline):
    (tmp_path / "recording.json").write_text(VERSION_1, encoding, newline=newline)
    (tmp_path / "events.jsonl").write_text('{"type": "shed", "on": true, "sample": 7}\n\n', encoding, newline=newline)
    sf.write(tmp_path / "audio-0001.wav", AUDIO, 48000, "FLOAT")
    with open_recording(tmp_path) as opened:
        assert np.array_equal(opened.audio.whole(), AUDIO)
        assert (opened.work_rate, opened.settings["ignore"]) == (16000, [[10, 40]])
        assert opened.events == [{"type": "shed", "on": True, "sample": 7}]


def test_a_recording_is_private(tmp_path):
    writer = RecordingWriter(tmp_path / "rec", 8000, 2, {})
    writer.write([np.zeros((10, 2), np.float32)], [])
    writer.close()
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "rec", *(tmp_path / "rec").iterdir())} == {0}


def test_what_a_recording_has_lost_is_told_in_seconds_and_the_rest_keeps_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr("rtbss.io.recording.PART_BYTES", 94 + 8 * 8000)
    audio = np.random.default_rng(0).normal(size=(30000, 2)).astype(np.float32)
    writer = RecordingWriter(tmp_path, 8000, 2, {})
    writer.write([audio], [{"type": "dropout", "frames": 2000, "sample": 4000}])
    writer.close()
    (tmp_path / "audio-0002.wav").unlink()
    (third := tmp_path / "audio-0003.wav").write_bytes(third.read_bytes()[: -8 * 4000])
    audio[8000:16000] = audio[20000:24000] = 0
    with open_recording(tmp_path) as recording:
        assert np.array_equal(recording.audio.whole(), audio)
        missing, short, dropout = recording.audio.notes
    assert ("1.00 s are lost" in missing, "0.50 s are lost" in short, "lost 0.25 s" in dropout) == (True,) * 3
