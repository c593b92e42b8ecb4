"""rtbss transcribe"""

from pathlib import Path
from typing import Annotated

import typer

from rtbss.cli.events import Language, Model
from rtbss.cli.main import complain
from rtbss.cli.options import Names, Rate, option, with_settings
from rtbss.errors import InputError
from rtbss.methods.table import default_method
from rtbss.settings import Settings
from rtbss.text import counted


@with_settings
def command(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="Audio, a folder made by --record, or an output folder.")
    ],
    *,
    folder: Annotated[
        Path | None, option("-o --out", "DIR", "The folder to write. For an output folder, the default is itself.")
    ] = None,
    model: Model = None,
    language: Language = None,
    method: Annotated[str | None, option("--method", "NAME", "How audio is separated. Default: auto.")] = None,
    merge: Annotated[bool, option("--merge", None, "The files are the channels of one recording.")] = False,
    join: Annotated[bool, option("--join", None, "The files are consecutive parts of one recording.")] = False,
    overwrite: Annotated[bool, option("--overwrite", None, "Replace another recording's results, and edits.")] = False,
    names: Names = None,
    settings: Settings,
    rate: Rate = None,
) -> None:
    """Write who said what, as text, SRT, VTT and JSON. Audio is separated first, and never leaves this machine."""
    from rtbss.cli.progress import progress_bar
    from rtbss.meeting.folder import is_output_folder, read_meeting
    from rtbss.meeting.transcribe import transcribe
    from rtbss.meeting.whisper import DEFAULT_MODEL, Whisper

    if len(inputs) > 1 and merge == join:
        raise InputError("`transcribe` takes one recording; give either --merge for its channels, or --join for parts")
    if str(folder) == "-":
        raise InputError("`transcribe` writes a folder; its transcript.txt has the text")
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    separated = inputs[0] if len(inputs) == 1 and is_output_folder(inputs[0]) else None
    if separated and (method or names or rate or settings.given()):
        raise InputError(f"{separated} is separated already; leave out the options that are for separating")
    if separated:
        read_meeting(separated)  # a fault in it is told before a model is fetched
    if not (folder := folder or separated):
        raise InputError("give -o DIR, the folder for the tracks and the transcript")
    whisper = Whisper(model or DEFAULT_MODEL, language)
    if not separated:
        from rtbss.offline.separate import separate_files

        method = method or default_method(settings.focus is not None)
        with progress_bar(f"Separating with {method}") as progress:
            _, notes = separate_files(
                inputs,
                folder,
                method,
                settings,
                rate=rate,
                join=join,
                talkers_only=True,
                names=names,
                overwrite=overwrite,
                progress=progress,
            )
        for note in notes:
            complain(note)
    with progress_bar(f"Transcribing with {whisper.name}") as progress:
        words = transcribe(separated or folder, whisper, progress, out=folder, notify=complain).words
    talkers = counted(len({word.id for word in words}), "talker")
    print(f"{counted(len(words), 'word')} by {talkers} in {folder / 'transcript.txt'}, .srt, .vtt and .json")
