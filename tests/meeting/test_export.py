import numpy as np
import pytest
import soundfile as sf

from rtbss.dsp.loudness import loudness, weighted_powers
from rtbss.dsp.reader import Reader
from rtbss.meeting.edit import Name, edit
from rtbss.meeting.export import export, file_stems
from rtbss.meeting.folder import Source
from tests.support.command import rtbss
from tests.support.measures import si_sdr
from tests.support.meeting import add_transcript, contents, make_folder, read
from tests.support.speech import speech


def lufs(audio, rate):
    return loudness(weighted_powers(Reader.of(audio[:, None], rate)))


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_loudness_is_that_of_the_standards_tone(rate):
    tone = np.sin(2 * np.pi * 997 * np.arange(3 * rate) / rate).astype(np.float32)
    assert lufs(tone, rate) == pytest.approx(-3.01, abs=0.05)
    assert lufs(np.r_[np.tile(tone, 10), 0.01 * np.tile(tone, 10)], rate) == pytest.approx(-3.01, abs=0.1)


@pytest.mark.parametrize(("format", "rate"), [("flac", 16000), ("wav", 48000), ("opus", 16000), ("opus", 44100)])
def test_tracks_are_named_levelled_and_aligned(tmp_path, format, rate):
    folder, out = add_transcript(make_folder(tmp_path / "meeting", rate=rate)), tmp_path / "out"
    edit(folder, [Name(1, "Ann"), Name(3, "Łucja K.")])
    assert rtbss("export", folder, "-o", out, "--format", format).code == 0
    tracks = {}
    for id, stem in {1: "Ann", 2: "source2", 3: "Łucja K", 5: "source5", 0: "mixdown"}.items():
        tracks[id], own_rate = sf.read(out / f"{stem}.{format}", dtype="float32")
        assert len(tracks[id]) / own_rate == pytest.approx(20, abs=0.001)
        assert lufs(tracks[id], own_rate) == pytest.approx(-23, abs=1)
        if id and own_rate == rate:
            assert si_sdr(read(folder / f"source{id}.wav"), tracks[id]) > (5 if format == "opus" else 50)
    assert si_sdr(sum(tracks[id] for id in (1, 2, 3, 5)), tracks[0]) > (5 if format == "opus" else 50)
    assert (out / "labels.txt").read_text("utf-8").splitlines()[2] == "8.000\t11.000\tŁucja K."
    assert (out / "transcript.srt").read_bytes() == (folder / "transcript.srt").read_bytes()


@pytest.mark.parametrize(
    "turns", [{n: [(4 * n - 4, 4 * n + 1)] for n in range(1, 9)}, {n: [(0, 32)] for n in (1, 2, 4)}]
)
def test_an_hour_of_opus_takes_under_30_megabytes(tmp_path, turns):
    folder = make_folder(tmp_path / "meeting", turns, seconds=32)
    for path in folder.glob("source*.wav"):  # as from `auto`, which leaves no output silent
        sf.write(path, read(path) + 0.01 * read(path).std() / 0.05 * speech(2, 32, start=5), 16000, "FLOAT")
    size = sum(path.stat().st_size for path in export(folder, tmp_path / "out", "opus"))
    assert size * 3600 / 32 < 30e6


def test_any_name_makes_a_file_of_its_own_in_the_folder():
    names = ["../../etc/x", "CON", "ann", "Ann", "Mixdown", "..", "a:b?", "é" * 300, "-rf"]
    stems = list(file_stems(Source(id, name) for id, name in enumerate(names, 1)).values())
    assert stems == ["_.._etc_x", "_CON", "ann", "Ann (4)", "Mixdown (5)", "source6", "a_b_", "é" * 100, "rf"]


def test_an_export_replaces_the_last_one_and_nothing_else(tmp_path):
    folder, out = make_folder(tmp_path / "meeting", rate=8000), tmp_path / "out"
    export(folder, out)
    (out / "notes.txt").write_text("mine")
    edit(folder, [Name(1, "Ann")])
    export(folder, out)
    assert [(out / name).exists() for name in ("Ann.flac", "source1.flac", "notes.txt")] == [True, False, True]
    (out / "labels.txt").write_text("my labels")
    before = contents(out)
    assert "labels.txt is not as an earlier export left it" in rtbss("export", folder, "-o", out).complaint
    assert contents(out) == before
    assert "folder of its own" in rtbss("export", folder, "-o", folder, "--format", "wav").complaint


def test_a_cancelled_export_leaves_nothing(tmp_path):
    def cancel(done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(make_folder(tmp_path / "meeting", rate=8000), tmp_path / "new" / "out", progress=cancel)
    assert not (tmp_path / "new").exists()
