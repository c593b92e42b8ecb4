"""How the window writes numbers, talkers and the engine's lines."""

import re

from rtbss.results import Kind, SourceState
from rtbss.text import counted

# What stands in the window for each of the command line's flags.
_CONTROLS = {
    "array": "the Array list",
    "buffer": "a longer Engine > Sound card buffer",
    "channels": "Options > Microphones",
    "focus": "Options > Focus",
    "ignore": "Options > Directions to ignore",
    "images": "Options > Images",
    "input": "the Input list",
    "input-channels": "Options > Input channels",
    "language": "File > Transcription",
    "latency": "the Delay list",
    "linear": "Options > Linear",
    "max-sources": "Options > Most talkers",
    "model": "File > Transcription",
    "monitor": "the Output list",
    "names": "File > File of enrolled voices",
    "playback": "Options > Playback channels",
    "rate": "Options > Sample rate",
    "sounds": "Options > Other sounds",
    "sources": "Options > Talkers",
}
_COMMANDS = {
    "run `rtbss transcribe`": "use File > Transcribe",
    "use `rtbss edit --name`": "double-click a name to give it",
}
_FLAG = re.compile(
    r"""(?:(?<=\s)|^) (give\ (?!\S+\ a\ ))? --([a-z]+(?:-[a-z]+)*)
    (\ \d[\d,.-]*\b | \ none\b | \ [a-z]+-[a-z]+\d)?  # its value: numbers, none, or a preset
    (?=[\s,;:)] | \.?$ | \.\ ) (?![^`]*`$)  # not part of a file's name, nor of another program's command
    """,
    re.VERBOSE,
)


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
    for command, control in _COMMANDS.items():
        line = line.replace(command, control)
    return line[0].upper() + line[1:] if line.partition(" ")[0].isalpha() else line


def _control(flag: re.Match[str]) -> str:
    give, name, value = flag.groups()
    if name not in _CONTROLS:
        return flag[0]
    return ("use " if give else "") + _CONTROLS[name] + (f" ({value.strip()})" if value and name != "buffer" else "")
