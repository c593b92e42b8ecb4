"""rtbss export"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rtbss.cli.options import option
from rtbss.text import counted


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")],
    *,
    out: Annotated[Path, option("-o --out", "OUT", "The folder to write.")],
    format: Annotated[Literal["flac", "opus", "wav"], typer.Option(help="Opus is the smallest by far.")] = "flac",
) -> None:
    """Write a track for each person, under their name and at one loudness; a mixdown; labels; and any transcript."""
    from rtbss.cli.progress import progress_bar
    from rtbss.meeting.export import export

    with progress_bar("Exporting") as progress:
        files = export(folder, out, format, progress)
    print(f"{counted(len(files), 'file')} in {out}, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB")
