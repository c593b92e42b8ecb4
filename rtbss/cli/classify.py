"""rtbss classify"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rtbss.cli.main import COMMANDS, complain, new_app
from rtbss.cli.options import Propagation, in_place_of
from rtbss.errors import InputError
from rtbss.settings import Settings
from rtbss.text import counted, parse_channels


def _listener(
    array: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="A preset or an array file, for its choice of channels.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="3,5-8", help="The microphones. With one, nothing is separated.")
    ] = None,
    seat: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A clean recording from the place that the sound comes from.")
    ] = None,
    noise: Annotated[Path | None, typer.Option(metavar="FILE", help="A recording of the noise alone.")] = None,
    propagation: Propagation = "taylor",
) -> Any:
    from rtbss.offline.classify import Listener
    from rtbss.spatial.arrays import load_array

    microphones = None if channels is None else parse_channels(channels, "--channels")
    settings = Settings(array=None if array is None else load_array(array), microphones=microphones)
    return Listener(settings, propagation, seat, noise)


def train(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="One subfolder of clips for each label.")],
    *,
    model: Annotated[Path, typer.Option("-o", "--out", metavar="MODEL", help="The .npz file to write.")],
    states: Annotated[
        int, typer.Option(metavar="N", min=1, max=16, help="Above 1: hidden Markov classes, for events with a course.")
    ] = 1,
    components: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="Gaussians in a state. Default: 32 in a class.")
    ] = None,
    rooms: Annotated[bool, typer.Option(help="Also learn each one-channel clip as a room would colour it.")] = True,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For the random start.")] = 0,
    listener: Any,
) -> None:
    """Learn speakers or sound events from labelled clips. Clips with several channels are separated first."""
    from rtbss.cli.progress import progress_bar
    from rtbss.offline.classify import labelled_files, train_files
    from rtbss.recognition.model_file import check_replaceable, save_model

    files = labelled_files(folder)
    check_replaceable(model)
    with progress_bar("Training") as progress:
        options: dict[str, Any] = {"states": states, "components": components, "rooms": rooms, "seed": seed}
        save_model(train_files(files, listener, progress=progress, **options), model)
    print(f"{counted(len(files), 'label')} from {counted(sum(map(len, files.values())), 'clip')} in {model}")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `rtbss classify train`.")],
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Audio files.")],
    *,
    as_json: Annotated[bool, typer.Option("--json", help='Print {"file", "label", "confidence"} lines.')] = False,
    closed: Annotated[bool, typer.Option("--closed", help="Always give the nearest label, never unknown.")] = False,
    listener: Any,
) -> None:
    """Print each file's label and a confidence from 0 to 1. A sound that the model has not met is `unknown`."""
    from rtbss.offline.classify import predict_file
    from rtbss.recognition.model_file import load_model

    classifier, failed = load_model(model), False
    for file in files:
        try:
            verdict = predict_file(classifier, Path(file), listener, closed)
        except InputError as error:
            complain(error)
            failed = True
            continue
        row = {"file": file, "label": verdict.label, "confidence": round(verdict.confidence, 3)}
        typer.echo(json.dumps(row) if as_json else f"{file}\t{verdict.label}\t{verdict.confidence:.3f}")
    raise typer.Exit(int(failed))


def make_app(words: Sequence[str]) -> typer.Typer:
    app = new_app()
    app.info.help = COMMANDS["classify"]
    for command in (train, predict):
        app.command()(in_place_of("listener", _listener)(command))
    return app
