"""Draw excerpts of music with their two parts, for `one_channel`: OUT/FAMILY-NUMBER.flac has the drums on its left.

python -m benchmarks.music_stems OUT --half 1

It needs Debian's fluidsynth, and its data packages fluid-soundfont-gm, timgm6mb-soundfont, hydrogen-drumkits,
sonic-pi-samples, openttd-openmsx, simutrans-data and planetblupi-music-midi. The halves share no tune, kit, loop or
sample. Half 0 is for choosing defaults, and half 1 for measuring them.
"""

import argparse
import re
from pathlib import Path
from xml.etree import ElementTree

import mido
import numpy as np
import soundfile as sf
import soxr

from benchmarks.clips import clip
from training.music import play, score_of

RATE, SECONDS, DRUMS = 44100, 8, 9  # the last is General MIDI's percussion channel
FAMILIES = ("band", "kit+piano", "kit+samples", "loop+band", "loop+samples")
PIECES = {  # of a kit, by name, and the General MIDI keys that they play; the hi-hat takes the rest
    "kick|bass ?drum|drum_bass": (35, 36),
    "snare": (37, 38, 39, 40),
    "tom": (41, 43, 45, 47, 48, 50),
    "crash|splash": (49, 52, 55, 57),
    "ride|cymbal_soft": (51, 53, 59),
    "open": (46,),
}
HI_HAT = "closed|hat 1 cl"
LOOPS = ("breakbeat", "amen_full", "compus", "perc2", "perc1", "tabla", "safari", "industrial")
SAMPLES = ("guit_em9", "ambi_piano", "guit_e_slide", "guit_harmonics", "ambi_choir", "guit_e_fifths", "ambi_drone")


def read(file):
    audio, rate = sf.read(file, always_2d=True)
    return soxr.resample(audio[:, 0], rate, RATE)


def hydrogen_kit(file):
    """{instrument: its loudest sample}"""
    instruments = ElementTree.parse(file).iterfind(".//{*}instrument")
    layers = {one.findtext("{*}name"): one.findall(".//{*}filename") for one in instruments}
    return {name: file.parent / files[-1].text for name, files in layers.items() if files and files[-1].text}


def named(kit, pattern):
    return [file for name, file in kit.items() if re.search(pattern, name, re.IGNORECASE)]


def excerpt(tunes, random):
    """[(seconds, message)] with drums and notes. The settings that came before it are at its start."""
    while True:
        try:
            messages = list(mido.MidiFile(random.choice(tunes), clip=True))
        except mido.KeySignatureError:  # a few of the tunes state a key that does not exist
            continue
        times = np.cumsum([message.time for message in messages])
        times -= random.uniform(0, times[-1] - SECONDS)
        events = [(t, m) for t, m in zip(times, messages, strict=True) if hasattr(m, "channel") and not m.is_meta]
        events = [(max(t, 0), m) for t, m in events if t < SECONDS and (t >= 0 or not hasattr(m, "note"))]
        if min(len(notes(events, drums)) for drums in (True, False)) >= 2 * SECONDS:
            return events


def notes(events, drums):
    return [(t, m) for t, m in events if m.type == "note_on" and m.velocity and (m.channel == DRUMS) == drums]


def synthesised(events, font, drums, piano=False):
    events = [(t, m) for t, m in events if (m.channel == DRUMS) == drums and not (piano and m.type == "program_change")]
    events += [(SECONDS + 0.5, mido.Message("control_change", channel=n, control=120)) for n in range(16)]  # silence
    score = score_of([(round(960 * t), message) for t, message in events], 480)  # at MIDI's default tempo
    return play(score, font, RATE)[: SECONDS * RATE]


def sampled(strikes):
    """From [(seconds, velocity, sound)]."""
    audio = np.zeros(SECONDS * RATE)
    for seconds, velocity, sound in strikes:
        part = audio[round(seconds * RATE) :][: len(sound)]
        part += (velocity / 127) ** 2 * sound[: len(part)]
    return audio


def on_a_kit(events, kit, random):
    hi_hat = read(random.choice(named(kit, HI_HAT)))
    pieces = {keys: read(random.choice(files)) for pattern, keys in PIECES.items() if (files := named(kit, pattern))}
    sounds = {key: sound for keys, sound in pieces.items() for key in keys}
    return sampled((t, m.velocity, sounds.get(m.note, hi_hat)) for t, m in notes(events, drums=True))


def on_a_sample(events, file, random):
    """One channel's notes, within an octave of the sample's own pitch. Each rings for up to a second or two."""
    played, sound = notes(events, drums=False), read(file)[: round(random.uniform(0.5, 2) * RATE)]
    channel, sound = played[random.integers(len(played))][1].channel, sound * np.linspace(8, 0, len(sound)).clip(0, 1)
    pitches = [soxr.resample(sound, RATE * 2 ** (step / 12), RATE, "LQ") for step in range(-12, 12)]
    return sampled((t, m.velocity, pitches[m.note % 24]) for t, m in played if m.channel == channel)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="where the packages' files are")
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--count", type=int, default=10, help="in each family")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    share, own, random = args.share, slice(args.half, None, 2), np.random.default_rng([args.seed, args.half])
    folders = "games/openttd/baseset/openmsx", "games/simutrans/music", "planetblupi/music"
    tunes = [file for folder in folders for file in sorted((share / folder).glob("*.mid"))][own]
    fonts, pi = [share / "sounds/sf2" / name for name in ("FluidR3_GM.sf2", "TimGM6mb.sf2")], share / "sonic-pi/samples"
    kits = [hydrogen_kit(file) for file in sorted(share.glob("hydrogen/data/drumkits/*/drumkit.xml"))]
    kits.insert(1, {file.stem: file for file in sorted(pi.glob("drum_*.flac"))})
    kits = [kit for kit in kits if named(kit, HI_HAT) and named(kit, "snare")][own]
    args.out.mkdir(parents=True, exist_ok=True)
    for number in range(args.count):
        for family in FAMILIES:
            (rhythm, _, harmony), events, font = family.partition("+"), excerpt(tunes, random), random.choice(fonts)
            sample = pi / f"{random.choice(SAMPLES[own])}.flac"
            if rhythm == "loop":
                drums = clip(pi / f"loop_{random.choice(LOOPS[own])}.flac", SECONDS, RATE, random)
            elif rhythm == "kit":
                drums = on_a_kit(events, kits[number % len(kits)], random)
            else:
                drums = synthesised(events, font, drums=True)
            if harmony != "samples":
                pitched = synthesised(events, font, drums=False, piano=harmony == "piano")
            else:
                pitched = (
                    on_a_sample(events, sample, random) if rhythm == "kit" else clip(sample, SECONDS, RATE, random)
                )
            parts = np.column_stack([drums / drums.std() * 10 ** (random.uniform(-5, 5) / 20), pitched / pitched.std()])
            sf.write(args.out / f"{family}-{number}.flac", 0.9 * parts / abs(parts).max(), RATE, "PCM_24")


if __name__ == "__main__":
    main()
