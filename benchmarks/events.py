"""How soon utterances are announced, and how true their times are: python -m benchmarks.events SCENE ...

A scene is a folder from `rtbss simulate`. The diarisation error counts overlaps, with a collar of 0.25 s.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import rtbss
from rtbss.io.audio import read_audio
from rtbss.io.tracks import Turns
from rtbss.meeting.utterances import Merge, Start, Utterance, UtteranceFinder
from rtbss.offline.measures import diarisation_error
from rtbss.results import final_ids

BLOCK_SECONDS = 0.008
AFTER_SILENCE = 1.2  # seconds: a turn that comes sooner after the person's last may rightly go on as one utterance


def by_person(turns):
    """{person: [(start, stop), ...]}, from (start, stop, person)."""
    return {who: [turn[:2] for turn in turns if turn[2] == who] for who in {turn[2] for turn in turns}}


def run(scene):
    facts, (mix, rate) = json.loads((scene / "scene.json").read_text()), read_audio(scene / "mix.wav")
    separator, finder = rtbss.Separator(rate, mix.shape[1], array=np.array(facts["mics"])), UtteranceFinder(rate)
    turns, events, block = Turns(), [], round(BLOCK_SECONDS * rate)
    for start in range(0, len(mix), block):
        for piece in separator.feed(mix[start : start + block]):
            events += [((start + block) / rate, event) for event in finder.feed(piece)]
            for snapshot in piece.snapshots:
                turns.add(snapshot)
    events += [(len(mix) / rate, event) for event in finder.finish()]
    final = final_ids((event.id, event.into) for _, event in events if isinstance(event, Merge))
    said = [(each.start, each.end, final.get(each.id, each.id)) for _, each in events if isinstance(each, Utterance)]
    said = by_person(said)
    error, places = diarisation_error(facts["turns"], list(said.values()))
    ids = {person: list(said)[place] for person, place in places.items()}
    starts = [(when, final.get(event.id, event.id)) for when, event in events if isinstance(event, Start)]
    images, delays = read_audio(scene / "images.wav")[0], ([], [])
    for person, own in enumerate(facts["turns"]):
        for number, (start, stop) in enumerate(own):
            if not number or start - own[number - 1][1] > AFTER_SILENCE:
                sound = abs(images[round(start * rate) : round(stop * rate), person])
                start += np.argmax(sound > 0.1 * sound.max()) / rate  # a turn may begin with a breath
                heard = [when for when, id in starts if id == ids.get(person) and start - 0.3 < when < stop + 0.5]
                delays[number > 0].append(heard[0] - start if heard else np.inf)
    return error, diarisation_error(facts["turns"], list(by_person(turns.finish()).values()))[0], *delays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="+")
    events, turns, first, later = zip(*map(run, parser.parse_args().scenes), strict=True)
    print(f"Diarisation error: events {np.mean(events):.1f}%, turns.rttm {np.mean(turns):.1f}%")
    print("| Start of | Count | Median delay, ms | Within 250 ms | Never under that person's id |")
    for name, delays in ("a person's first turn", np.concatenate(first)), ("a later turn", np.concatenate(later)):
        figures = f"{1000 * np.median(delays):.0f} | {np.mean(delays <= 0.25):.0%} | {np.mean(np.isinf(delays)):.0%}"
        print(f"| {name} | {len(delays)} | {figures} |")


if __name__ == "__main__":
    main()
