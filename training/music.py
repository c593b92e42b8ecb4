"""Music made up at random and played on a General MIDI sound font, since little openly licensed music is to hand."""

import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import soundfile as sf

_VOICES = (52, 53, 54, 85, 91, 121)  # programs that imitate people
_SCALES = ([0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10])
_BEAT, _DRUMS = 48, 9  # ticks, and the percussion channel


def _compose(seconds: float, rng: np.random.Generator) -> mido.MidiFile:
    tempo, key, scale = rng.uniform(60, 150), rng.integers(12), _SCALES[rng.integers(2)]
    bars = int(seconds * tempo / 240) + 1
    chords, events = rng.integers(7, size=bars), [(0, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(tempo)))]

    def note(channel: int, pitch: int, start: int, ticks: int) -> None:
        played = mido.Message(
            "note_on", channel=channel, note=int(np.clip(pitch, 21, 105)), velocity=int(rng.integers(55, 115))
        )
        events.extend([(start, played), (start + ticks, played.copy(velocity=0))])

    for channel in range(rng.integers(1, 5)):
        program = rng.choice(np.setdiff1d(np.arange(128 if rng.random() < 0.6 else 40), _VOICES))
        events.append((0, mido.Message("program_change", channel=channel, program=int(program))))
        events.append(
            (0, mido.Message("control_change", channel=channel, control=1, value=int(rng.choice([0, 0, 70]))))
        )
        octave, step, voices = rng.integers(3, 7), _BEAT * rng.choice([1, 2, 2, 4, 8, 16]) // 4, rng.choice([1, 1, 3])
        for start in range(0, bars * 4 * _BEAT, step):
            degree = chords[start // (4 * _BEAT)] + rng.integers(-2, 6) * (voices == 1)
            for tone in degree + 2 * np.arange(voices * (rng.random() < 0.8)):
                note(channel, key + 12 * (octave + tone // 7) + scale[tone % 7], start, int(step * rng.uniform(0.5, 1)))
    for drum in rng.choice([36, 38, 42, *rng.integers(35, 82, 4)], rng.integers(6), replace=False):
        for start in np.flatnonzero(np.tile(rng.random(16) < rng.uniform(0.1, 0.6), bars)):
            note(_DRUMS, drum, start * _BEAT // 4, _BEAT // 4)
    return score_of(events)


def score_of(events: list[tuple[int, mido.Message]], beat: int = _BEAT) -> mido.MidiFile:
    """From messages at their times in ticks, of which `beat` make a beat."""
    events = sorted(events, key=lambda event: event[0])
    waits = np.diff([0, *(time for time, _ in events)])
    track = mido.MidiTrack(message.copy(time=int(wait)) for (_, message), wait in zip(events, waits, strict=True))
    return mido.MidiFile(ticks_per_beat=beat, tracks=[track])


def play(score: mido.MidiFile, font: Path, rate: int) -> np.ndarray:
    """The left channel."""
    with tempfile.TemporaryDirectory() as work:
        file, audio = Path(work, "score.mid"), Path(work, "audio.wav")
        score.save(file)
        options = ["-qni", "-r", str(rate), "-O", "float", "-o", "synth.dynamic-sample-loading=1", "-F", audio]
        subprocess.run(["fluidsynth", *options, font, file], check=True, capture_output=True)
        return sf.read(audio, dtype="float32")[0][:, 0]


def render(font: Path, seconds: float, rate: int, seed: int) -> np.ndarray:
    return play(_compose(seconds, np.random.default_rng(seed)), font, rate)[: int(seconds * rate)]
