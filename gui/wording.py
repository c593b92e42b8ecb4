"""How the window writes numbers, talkers and the engine's lines."""

import re

from rtbss.results import Kind, SourceState
from rtbss.text import counted

_OPTIONS = "Engine > Options"
# What stands in the window for each of the command line's flags.
_CONTROLS = {
    "array": "the Array list",
    "buffer": "Engine > Sound card buffer",
    "channels": f"Microphones in {_OPTIONS}",
    "focus": f"Focus in {_OPTIONS}",
    "ignore": f"Directions to ignore in {_OPTIONS}",
    "images": f"Images in {_OPTIONS}",
    "input": "the Input list",
    "input-channels": f"Input channels in {_OPTIONS}",
    "latency": "the Delay list",
    "linear": f"Linear in {_OPTIONS}",
    "max-sources": f"Most talkers in {_OPTIONS}",
    "monitor": "the Output list",
    "names": "File > File of enrolled voices",
    "playback": f"Playback channels in {_OPTIONS}",
    "rate": f"Sample rate in {_OPTIONS}",
    "sounds": f"Other sounds in {_OPTIONS}",
    "sources": f"Talkers in {_OPTIONS}",
    "language": "File > Transcription",
    "model": "File > Transcription",
}
# A flag, with any "give" before it and any number after it. One inside a name, or before its suffix, is none.
_FLAG = re.compile(r"(?:(?<=\s)|^)(give )?--([a-z]+(?:-[a-z]+)*)( \d[\d,.-]*\b)?(?=[\s,;:)]|\.?$|\. )")


def number(value: float, form: str = "g") -> str:
    """With a true minus sign."""
    return format(value, form).replace("-", "\N{MINUS SIGN}")


def unnamed(id: int, kind: Kind = "speech") -> str:
    """The id is the number in the name of its file."""
    return f"{'Talker' if kind == 'speech' else 'Sound'} {id}"


def talker(source: SourceState) -> str:
    return source.name or unnamed(source.id, source.kind)


def sources(kinds: list[Kind]) -> str:
    """Such as "3 talkers, 1 other sound"."""
    sounds = kinds.count("sound")
    return counted(len(kinds) - sounds, "talker") + (f", {counted(sounds, 'other sound')}" if sounds else "")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def sentence(line: str) -> str:
    """The engine's lines are written for a terminal. A file's name at the start keeps its case.

    A flag becomes the control that stands for it, and advice that the window cannot follow is left out.
    """
    cause, *advice = line.split("; ")
    advice = [clause for clause in advice if all(flag[2] in _CONTROLS for flag in _FLAG.finditer(clause))]
    line = _FLAG.sub(_control, "; ".join([cause, *advice]))
    return line[0].upper() + line[1:] if line.partition(" ")[0].isalpha() else line


def _control(flag: re.Match[str]) -> str:
    give, name, value = flag.groups()
    if name not in _CONTROLS:
        return flag[0]
    return ("use " if give else "") + _CONTROLS[name] + (f" at{value}" if value else "")
