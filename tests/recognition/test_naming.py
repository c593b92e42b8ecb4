from functools import cache

import numpy as np
import pytest

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError
from rtbss.methods.stream import run_engine
from rtbss.recognition.classifier import enrol, train
from rtbss.recognition.clips import training_frames
from rtbss.recognition.naming import Namer
from rtbss.recognition.speech import SpokenClip
from rtbss.results import Piece, Snapshot, SourceState
from rtbss.settings import Settings
from tests.support.measures import si_sdr
from tests.support.scenes import scene
from tests.support.speech import speech

NAMES = ("Jo", "Łucja", "Cori")


@cache
def model(*voices):
    """From speech that the meeting does not hold."""
    random = np.random.default_rng(0)
    clips = {NAMES[n]: SpokenClip.of(speech(n, 10, start=10), 16000) for n in voices}
    return train({name: [clip.speech(), clip.in_a_room(random)] for name, clip in clips.items()})


@cache
def meeting():
    """The engine's pieces for voices 0 and 1, and their sources' ids."""
    room = scene(seconds=10)
    pieces = list(run_engine(Reader.of(room.mix, room.rate), Settings()))
    audio = np.concatenate([piece.audio for piece in pieces])
    return pieces, [pieces[-1].ids[slot] for slot in si_sdr(room.references[:, :, None], audio[:, None]).argmax(1)]


def names_of(pieces, id, since=5):
    return {
        s.name for piece in pieces for shot in piece.snapshots if shot.time > since for s in shot.sources if s.id == id
    }


def test_talkers_get_their_names_and_the_audio_is_untouched():
    pieces, ids = meeting()
    named = list(map(Namer(16000, model(0, 1, 2)).feed, pieces))
    assert [names_of(named, id) for id in ids] == [{"Jo"}, {"Łucja"}]
    assert all(after.audio is before.audio for before, after in zip(pieces, named, strict=True))


def test_a_stranger_has_no_name_until_it_is_enrolled():
    pieces, (known, stranger) = meeting()
    namer = Namer(16000, model(0, 2))
    with pytest.raises(InputError, match="enrolment needs 5 s"):
        namer.voice(stranger)
    assert names_of([namer.feed(piece) for piece in pieces], stranger) == {None}
    with pytest.raises(InputError, match="cannot be a label"):
        enrol(namer.model, "Unknown", namer.voice(stranger).clips())
    namer.use(enrol(namer.model, "Guest", namer.voice(stranger).clips()))
    named = [namer.feed(piece) for piece in pieces]
    assert (names_of(named, known), names_of(named, stranger)) == ({"Jo"}, {"Guest"})


def test_a_model_without_embeddings_still_names_its_voices():
    random, (pieces, ids) = np.random.default_rng(0), meeting()
    plain = train({NAMES[n]: training_frames(speech(n, 10, start=10), 16000, random) for n in range(3)})
    named = list(map(Namer(16000, plain).feed, pieces))
    assert plain.voices is None and [names_of(named, id, since=6) for id in ids] == [{"Jo"}, {"Łucja"}]


def test_a_name_follows_a_merge_and_outlasts_a_slot():
    namer, voice, now = Namer(16000, model(0, 1)), speech(0, 4), 0

    def hear(id, audio, merges=()):
        nonlocal now
        start, now = now, now + len(audio)
        snapshot = Snapshot(now / 16000, (SourceState(id, 1, float(audio.any())),), merges=merges)
        return namer.feed(Piece(start, (id,), audio[:, None], audio, None, (snapshot,))).snapshots[0].sources[0].name

    silence = np.zeros(4000, np.float32)
    assert [hear(4, voice), hear(2, silence), hear(4, silence)] == ["Jo", None, "Jo"]
    assert hear(2, silence, merges=((4, 2),)) == "Jo"
    assert namer.names() == {2: "Jo"}
