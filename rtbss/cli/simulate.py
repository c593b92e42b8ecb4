"""rtbss simulate"""

from pathlib import Path
from typing import Annotated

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
    talkers: Annotated[int | None, typer.Option(metavar="N", help="How many. Default: a talker a file, or 2.")] = None,
    seconds: Annotated[float, typer.Option(metavar="S", min=0.5, max=7200, help="The scene's length.")] = 20,
    array: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Only its microphones are written.")
    ] = "respeaker-usb",
    rate: Annotated[int, typer.Option(metavar="HZ", help="The sample rate.")] = 16000,
    room: Annotated[str, typer.Option(metavar="X,Y,Z", help="The room's size in metres.")] = "6,5,2.8",
    rt60: Annotated[float, typer.Option(metavar="S", min=0, max=5, help="Reverberation time; 0 for none.")] = 0.3,
    snr: Annotated[float, typer.Option(metavar="DB", min=-30, max=200, help="A talker's level over the noise.")] = 30,
    distance: Annotated[float, typer.Option(metavar="M", min=0.1, max=100, help="From array to talkers.")] = 1.2,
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
    from rtbss.offline.simulate import SCENE_FILES, Talker, dry_sound, simulate, spread_seats
    from rtbss.spatial.arrays import load_array

    check_rate(rate)
    files, turns, mics = files or [], turns or [], load_array(array).mics
    seats, walks, size = _numbers(azimuths, "--azimuths"), _numbers(walk, "--walk"), _numbers(room, "--room")
    count = talkers if talkers is not None else len(files) or len(seats) or max(2, len(turns))
    if not 1 <= count <= MOST_TALKERS:
        raise InputError(f"there can be 1 to {MOST_TALKERS} talkers, not {count}")
    if max(len(files), len(walks), len(turns)) > count or len(seats) not in (0, count):
        raise InputError(f"the files, --azimuths, --walk or --turns do not fit {counted(count, 'talker')}")
    if len(size) != 3 or min(size) <= 0 or not np.isfinite([seconds, rt60, snr, distance]).all():
        raise InputError("--room takes three lengths, such as 6,5,2.8, and the other numbers must be finite")
    if seconds * rate * count * len(mics) > MAX_WHOLE_SAMPLES:
        raise InputError(f"this scene can last at most {MAX_WHOLE_SAMPLES // (rate * count * len(mics))} seconds")
    if taken := [folder / name for name in SCENE_FILES if (folder / name).exists()]:
        raise OutputError(f"{taken[0]} exists, and is not overwritten; choose another folder")
    seats = seats or spread_seats(count, mics, seed)
    cast = [
        Talker(
            dry_sound(files[n] if n < len(files) else n, rate),
            seats[n],
            walks[n] if n < len(walks) else 0,
            parse_ranges(turns[n], "--turns") if n < len(turns) else (),
            distance=distance,
        )
        for n in range(count)
    ]
    with progress_bar("Simulating") as progress:
        scene = simulate(
            cast, mics, seconds=seconds, rate=rate, room=size, rt60=rt60, snr=snr, seed=seed, progress=progress
        )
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
