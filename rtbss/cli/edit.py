"""rtbss edit"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtbss.cli.options import option
from rtbss.errors import InputError
from rtbss.text import clock, counted

if TYPE_CHECKING:
    from rtbss.meeting.edit import Move, Name
    from rtbss.meeting.folder import Meeting

Words = list[str] | None
_TIME = r"\s*((?:\d{1,4}:){0,2}(?:\d{1,7}(?:\.\d*)?|\.\d+))\s*"


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")],
    merge: Annotated[Words, option("--merge", "2,5", "These sources are one person, who keeps the first id.")] = None,
    drop: Annotated[Words, option("--drop", "4", "Put these sources into the residual.")] = None,
    name: Annotated[Words, option("--name", "3=Ann", "Name a source; 3= takes the name away.")] = None,
    move: Annotated[
        Words, option("--move", "12.5-15:2=3", "Give these seconds of source 2 to source 3, or to `new`.")
    ] = None,
    undo: Annotated[bool, option("--undo", None, "Take back the last edit.")] = False,
) -> None:
    """Merge, drop and name the sources of an output folder, and move speech between them. With no option, list them.

    Options may be repeated, and a source's name serves for its id. Merges come first, then names, moves and drops.
    """
    from rtbss.cli.progress import progress_bar
    from rtbss.meeting import edit
    from rtbss.meeting.folder import read_meeting

    if undo and (merge or drop or name or move):
        raise InputError("--undo takes back the last edit, and goes with no other option")
    meeting = read_meeting(folder)
    names = {id: source.name for id, source in meeting.sources.items()}
    groups = ([_source(word, names) for word in text.split(",")] for text in merge or ())
    namings = [_naming(text, names) for text in name or ()]
    edits: list[edit.Edit] = [*(edit.Merge(first, tuple(rest)) for first, *rest in groups), *namings]
    names |= {naming.id: edit.checked_name(naming.name) for naming in namings}
    edits += [_moving(text, names) for text in move or ()]
    edits += map(edit.Drop, dict.fromkeys(_source(word, names) for text in drop or () for word in text.split(",")))
    if undo or edits:
        with progress_bar("Editing") as progress:
            lines = edit.undo(folder) if undo else edit.edit(folder, edits, progress)
        print(*lines, sep="\n")
        meeting = read_meeting(folder)
    print(_listing(meeting))


def _source(word: str, names: dict[int, str | None]) -> int:
    word = word.strip()
    if found := re.fullmatch(r"(?:source)?(\d{1,9})(?:\.wav)?", word):
        return int(found[1])
    ids = [id for id, name in names.items() if (name or "").casefold() == word.casefold() != ""]
    if len(ids) > 1:
        raise InputError(f"sources {' and '.join(map(str, ids))} are both called {word}; give the id")
    if not ids:
        raise InputError(f"{word!r} is neither the id nor the name of a source; `rtbss edit DIR` lists them")
    return ids[0]


def _naming(text: str, names: dict[int, str | None]) -> Name:
    from rtbss.meeting.edit import Name

    source, equals, name = text.partition("=")
    if not equals:
        raise InputError(f"--name takes a source and its name, such as 3=Ann; not {text!r}")
    return Name(_source(source, names), name)


def _moving(text: str, names: dict[int, str | None]) -> Move:
    from rtbss.meeting.edit import NEW, Move

    if not (found := re.fullmatch(f"{_TIME}-{_TIME}:([^:=]+)=(.+)", text)):
        raise InputError(f"--move takes a stretch, its source and its new source, such as 12.5-15:2=3; not {text!r}")
    start, stop = (
        sum(float(part) * 60**n for n, part in enumerate(time.split(":")[::-1])) for time in found.group(1, 2)
    )
    return Move(start, stop, _source(found[3], names), NEW if found[4].strip() == "new" else _source(found[4], names))


def _listing(meeting: Meeting) -> str:
    lines = []
    for id, source in meeting.sources.items():
        turns = [turn for turn in meeting.turns if turn.id == id]
        facts: list[str] = [] if source.kind == "speech" else [source.kind]
        if turns:
            spoken = sum(turn.stop - turn.start for turn in turns)
            facts += [f"{clock(round(spoken))} in {counted(len(turns), 'turn')}", f"first at {clock(turns[0].start)}"]
        facts += [] if source.azimuth is None else [f"{source.azimuth:.0f}°"]
        lines.append(f"{id:3}  {''.join(filter(str.isprintable, source.label)):16}  {', '.join(facts)}".rstrip())
    return "\n".join(lines) or "no sources"
