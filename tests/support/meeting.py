"""An output folder with known contents, made without separating anything."""

import numpy as np
import soundfile as sf

from rtbss.io.folder import OutputFolder
from rtbss.meeting import history
from rtbss.meeting.folder import read_meeting, write_run, write_transcript
from rtbss.meeting.transcript import FILES, Transcript, Word
from rtbss.results import Piece, Snapshot, SourceState
from tests.support.speech import speech

TURNS = {1: [(0.5, 4), (12, 15)], 2: [(3, 7)], 3: [(8, 11)], 5: [(15.5, 19)]}
GAINS = {1: 1.0, 2: 0.2, 3: 0.03, 5: 0.2}


def make_folder(folder, turns=TURNS, seconds=20, rate=16000, channels=0, sounds=None):
    """Source n is bundled voice n - 1, or `sounds[n]`, during its turns. With `channels`, there are images."""
    clock = np.arange(seconds * rate) / rate
    audio = np.zeros((len(clock), len(turns)), np.float32)
    for slot, (id, own) in enumerate(turns.items()):
        gate = np.any([(clock >= start) & (clock < stop) for start, stop in own], axis=0)
        sound = sounds[id] if id in (sounds or {}) else speech((id - 1) % 3, seconds, rate)
        audio[:, slot] = GAINS.get(id, 1.0) * np.resize(sound, len(clock)) * gate
    reference = audio.sum(1) + np.random.default_rng(0).normal(0, 1e-4, len(clock)).astype(np.float32)
    snapshots = tuple(
        Snapshot(
            time,
            tuple(
                SourceState(id, slot, float(any(start < time <= stop for start, stop in own)), 40.0 * id)
                for slot, (id, own) in enumerate(turns.items(), 1)
                if time > own[0][0]
            ),
        )
        for time in np.arange(1, 4 * seconds + 1) / 4
    )
    images = audio[:, :, None] * np.float32(0.5) ** np.arange(channels, dtype=np.float32) if channels else None
    with OutputFolder(folder, rate, {"method": "stream"}) as out:
        out.write(Piece(0, tuple(turns), audio, reference, images, snapshots))
    return folder


def add_transcript(folder, turns=TURNS):
    """A word every half second of each turn, such as " p2w7"."""
    words = tuple(
        Word(float(start), float(start) + 0.4, id, f" p{id}w{round(2 * start)}", 0.9)
        for id, own in turns.items()
        for first, last in own
        for start in np.arange(first, last, 0.5)
    )
    with history.locked(folder) as past, past.change(None) as change:
        meeting = read_meeting(folder)
        write_transcript(change, Transcript(words, "tiny", "en"), meeting.sources)
        write_run(change, meeting, FILES)
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def read(path):
    return sf.read(path, dtype="float32", always_2d=True)[0][:, 0]


def microphone(folder):
    return sum(read(path) for path in folder.glob("*.wav"))
