"""A scene's folder: a mixture, each talker's reference, and the truth about them. And folders of such scenes."""

from pathlib import Path
from typing import Any

import numpy as np

from rtbss.errors import InputError
from rtbss.limits import MAX_TURNS_BYTES
from rtbss.text import by_number, read_json

MIX, REFERENCES, FACTS = SCENE_FILES = "mix.wav", "images.wav", "scene.json"
TurnTimes = list[tuple[float, float]]  # one talker's, each (from, to) in seconds


def is_scene(path: Path) -> bool:
    """One file will do, so that a scene that lacks the other is refused, not passed over."""
    return (path / MIX).is_file() or (path / REFERENCES).is_file()


def scenes_in(folder: Path) -> list[Path]:
    """The scenes that lie directly in `folder`, unless that is one itself."""
    if not folder.is_dir() or is_scene(folder):
        return []
    return sorted(
        (path for path in folder.iterdir() if not path.name.startswith(".") and is_scene(path)), key=by_number
    )


def read_facts(scene: Path) -> dict[str, Any]:
    """What scene.json says, if there is one. `turns` is checked; any key may be absent or None."""
    if not (path := scene / FACTS).exists():
        return {}
    if not isinstance(facts := read_json(path, MAX_TURNS_BYTES), dict):
        raise InputError(f'{path} must have the form {{"mics": [...], "turns": [...]}}')
    if facts.get("turns") is not None:
        try:
            facts["turns"] = [checked_turns(own) for own in facts["turns"]]
        except TypeError, ValueError:
            raise InputError(f"{path}: turns must have a list of [from, to] in seconds for each talker") from None
    return facts


def talking(turns: list[TurnTimes] | None, references: int, scene: Path) -> tuple[int, ...]:
    """Which of so many references hold a talker, from 0. A scene with nobody in it has one silent reference."""
    if turns and len(turns) != references:
        raise InputError(
            f"{scene / FACTS} has turns for {len(turns)} talker(s), but there are {references} reference(s)"
        )
    return tuple(range(references) if turns is None else (who for who, own in enumerate(turns) if own))


def checked_turns(turns: Any) -> TurnTimes:
    try:
        spans = [(float(start), float(stop)) for start, stop in turns]
    except TypeError, ValueError, OverflowError:
        spans = [(np.nan, np.nan)]
    if not all(-np.inf < start <= stop < np.inf for start, stop in spans):
        raise InputError("each turn must be a pair of seconds, (from, to), that does not end before it begins")
    return spans
