"""rtbss simulate"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rtbss.errors import InputError, OutputError
from rtbss.limits import MAX_WHOLE_SAMPLES, check_rate
from rtbss.text import counted, parse_ranges

MOST_TALKERS = 12


def command(
    folder: Annotated[
        Path, typer.Option("-o", "--out", metavar="DIR", help="Gets mix.wav, images.wav and scene.json.")
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Dry sound, a file a talker. Default: bundled voices."),
    ] = None,
    kind: Annotated[
        Literal["talk", "roam", "cross", "noise", "desk"] | None,
        typer.Option(help="Draw the room, the seats, the motion, the turns and the noise at random, for such a scene."),
    ] = None,
    noises: Annotated[
        list[Path] | None,
        typer.Option("--noise", metavar="FILE", help="With --kind: a dry noise. May be repeated. Default: made up."),
    ] = None,
    talkers: Annotated[int | None, typer.Option(metavar="N", help="How many. Default: a talker a file, or 2.")] = None,
    seconds: Annotated[float, typer.Option(metavar="S", min=0.5, max=7200, help="The scene's length.")] = 20,
    array: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Only its microphones are written.")
    ] = "respeaker-usb",
    rate: Annotated[int, typer.Option(metavar="HZ", help="The sample rate.")] = 16000,
    room: Annotated[str | None, typer.Option(metavar="X,Y,Z", help="Its size in metres. Default: 6,5,2.8.")] = None,
    rt60: Annotated[
        float | None, typer.Option(metavar="S", min=0, max=5, help="Reverberation time; 0 for none. Default: 0.3.")
    ] = None,
    snr: Annotated[
        float | None, typer.Option(metavar="DB", min=-30, max=200, help="A talker's level over the noise. Default: 30.")
    ] = None,
    distance: Annotated[
        float | None, typer.Option(metavar="M", min=0.1, max=100, help="From array to talkers. Default: 1.2.")
    ] = None,
    azimuths: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Each talker's direction in degrees. Default: spread out.")
    ] = None,
    walk: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Degrees that the first talkers walk through.")
    ] = None,
    turns: Annotated[
        list[str] | None,
        typer.Option(metavar="0-5,9-12", help="When a talker speaks, in seconds. Repeat it for the next talker."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Picks the seats and the noise.")] = 0,
) -> None:
    """Make a mixture of talkers in a simulated room, with the references that `rtbss evaluate` needs."""
    import numpy as np

    from rtbss.cli.progress import progress_bar
    from rtbss.offline.scenes.draw import draw_scene
    from rtbss.offline.scenes.noises import MADE_UP, looped
    from rtbss.offline.simulate import SCENE_FILES, Talker, dry_sound, simulate, spread_seats
    from rtbss.spatial.arrays import load_array

    check_rate(rate)
    if kind and (room or distance or azimuths or walk or turns):
        raise InputError("--kind draws the room, the seats and the turns; leave out the options that set them")
    if noises and not kind:
        raise InputError("--noise needs --kind")
    files, turns, mics = files or [], turns or [], load_array(array).mics
    seats, walks, size = (
        _numbers(azimuths, "--azimuths"),
        _numbers(walk, "--walk"),
        _numbers(room or "6,5,2.8", "--room"),
    )
    count = talkers if talkers is not None else len(files) or len(seats) or max(2, len(turns))
    if not (least := int(kind != "noise")) <= count <= MOST_TALKERS:
        raise InputError(f"there can be {least} to {MOST_TALKERS} talkers, not {count}")
    if max(len(files), len(walks), len(turns)) > count or len(seats) not in (0, count):
        raise InputError(f"the files, --azimuths, --walk or --turns do not fit {counted(count, 'talker')}")
    if len(size) != 3 or min(size) <= 0 or not np.isfinite([seconds, rt60 or 0, snr or 0, distance or 0]).all():
        raise InputError("--room takes three lengths, such as 6,5,2.8, and the other numbers must be finite")
    if seconds * rate * max(count, 1) * len(mics) > MAX_WHOLE_SAMPLES:
        raise InputError(
            f"this scene can last at most {MAX_WHOLE_SAMPLES // (rate * max(count, 1) * len(mics))} seconds"
        )
    if taken := [folder / name for name in SCENE_FILES if (folder / name).exists()]:
        raise OutputError(f"{taken[0]} exists, and is not overwritten; choose another folder")
    voices = [dry_sound(files[n] if n < len(files) else n, rate) for n in range(count)]
    with progress_bar("Simulating") as progress:
        if kind:
            sounds = [looped(dry_sound(file, rate)) for file in noises] if noises else MADE_UP
            scene = draw_scene(
                kind, voices, mics, seconds=seconds, rate=rate, sounds=sounds, rt60=rt60, snr=snr, seed=seed
            )
        else:
            seats, walks = seats or spread_seats(count, mics, seed), walks + [0] * count
            spans = [parse_ranges(text, "--turns") for text in turns] + [()] * count
            cast = [
                Talker(*own, distance=distance or Talker.distance)
                for own in zip(voices, seats, walks, spans, strict=False)
            ]
            given: dict[str, Any] = {name: value for name, value in (("rt60", rt60), ("snr", snr)) if value is not None}
            scene = simulate(cast, mics, seconds=seconds, rate=rate, room=size, seed=seed, progress=progress, **given)
    scene.save(folder)
    print(f"{counted(count, 'talker')} at {len(mics)} microphones in {folder}")


def _numbers(text: str | None, option: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")] if text else []
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, not {text!r}") from None
    if not all(abs(number) <= 720 for number in numbers):
        raise InputError(f"{option} takes numbers up to 720, not {text!r}")
    return numbers
