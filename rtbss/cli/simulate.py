"""rtbss simulate"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rtbss.errors import InputError
from rtbss.text import counted, parse_ranges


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
    seconds: Annotated[float, typer.Option(metavar="S", help="The scene's length.")] = 20,
    array: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Only its microphones are written.")
    ] = "respeaker-usb",
    rate: Annotated[int, typer.Option(metavar="HZ", help="The sample rate.")] = 16000,
    room: Annotated[str | None, typer.Option(metavar="X,Y,Z", help="Its size in metres. Default: 6,5,2.8.")] = None,
    rt60: Annotated[
        float | None, typer.Option(metavar="S", help="Reverberation time; 0 for none. Default: 0.3.")
    ] = None,
    snr: Annotated[
        float | None, typer.Option(metavar="DB", help="A talker's level over the noise. Default: 30.")
    ] = None,
    distance: Annotated[float | None, typer.Option(metavar="M", help="From array to talkers. Default: 1.2.")] = None,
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
    seed: Annotated[int, typer.Option(metavar="N", help="Picks the seats and the noise.")] = 0,
) -> None:
    """Make a mixture of talkers in a simulated room, with the references that `rtbss evaluate` needs."""
    from rtbss.cli.progress import progress_bar
    from rtbss.offline.simulate import MOST_TALKERS, simulate

    cast: list[Path | int] | int | None = talkers
    if files:
        if talkers is not None and not len(files) <= talkers <= MOST_TALKERS:
            raise InputError(f"with these files there can be {len(files)} to {MOST_TALKERS} talkers, not {talkers}")
        cast = [*files, *range(len(files), talkers or 0)]
    with progress_bar("Simulating") as progress:
        scene = simulate(
            cast,
            array,
            kind=kind,
            seconds=seconds,
            rate=rate,
            room=_numbers(room, "--room"),
            rt60=rt60,
            snr=snr,
            distance=distance,
            azimuths=_numbers(azimuths, "--azimuths"),
            walk=_numbers(walk, "--walk"),
            turns=[parse_ranges(text, "--turns") for text in turns or ()],
            noises=noises or (),
            seed=seed,
        )
        scene.save(folder, progress)
    print(f"{counted(len(scene.turns), 'talker')} at {len(scene.mics)} microphones in {folder}")


def _numbers(text: str | None, option: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")] if text else []
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, not {text!r}") from None
