import json
import sys

import av
import pytest

from rtbss.errors import InputError
from rtbss.meeting.transcript import Transcript, Word, read_transcript
from tests.support.command import rtbss
from tests.support.meeting import make_folder


def said(id, start, text, pace=0.3):
    return [Word(start + n * pace, start + (n + 1) * pace, id, f" {word}", 0.5) for n, word in enumerate(text.split())]


def test_sentences_run_through_pauses_and_interruptions():
    words = said(1, 0, "Ask Dr. Lee, who") + said(2, 1.3, "No.") + said(1, 2.5, "knows. It is") + said(1, 9, "late")
    assert [(each.id, each.text) for each in Transcript(tuple(words)).sentences] == [
        (1, "Ask Dr. Lee, who knows."),
        (2, "No."),
        (1, "It is"),
        (1, "late"),
    ]


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_ffmpeg_reads_the_subtitles_whatever_the_names(tmp_path, kind):
    words = said(1, 3599, "One < two & three --> four.") + said(2, 3600, "word " * 40)
    path = tmp_path / f"transcript.{kind}"
    path.write_text(Transcript(tuple(words)).files({1: "<b>Ann</b>", 2: "李 {\\an8}"}.get)[path.name], "utf-8")
    with av.open(path) as file:
        cues = [(float(p.pts * p.time_base), float(p.duration * p.time_base)) for p in file.demux() if p.size]
    assert cues == [(3599, 2.1), (3600, 6), (3606, 6)]
    assert "<b>" not in path.read_text("utf-8")


def test_the_json_holds_everything(tmp_path):
    transcript, path = Transcript(tuple(said(4, 1, "Grüß dich.")), "base", "de"), tmp_path / "transcript.json"
    path.write_text(text := transcript.files(str)[path.name], "utf-8-sig")
    assert read_transcript(path) == transcript
    path.write_text(json.dumps(json.loads(text) | {"version": 2}))
    with pytest.raises(InputError, match="upgrade rtbss"):
        read_transcript(path)


def test_without_the_extra_one_line_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    audio = make_folder(tmp_path / "meeting", rate=8000) / "residual.wav"
    assert "rtbss[transcribe]" in rtbss("transcribe", audio, "-o", tmp_path / "out").complaint
    assert not (tmp_path / "out").exists()
