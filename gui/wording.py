"""How the window writes numbers, talkers and the engine's lines."""

from rtbss.results import SourceState


def number(value: float, form: str = "g") -> str:
    """With a true minus sign."""
    return format(value, form).replace("-", "\N{MINUS SIGN}")


def talker(source: SourceState) -> str:
    """The id is the number in the name of its exported file."""
    return source.name or f"Talker {source.id}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def sentence(line: str) -> str:
    """The engine's lines are written for a terminal. A file's name at the start keeps its case."""
    line = line.replace("--channels", "Engine > Microphone channels").replace("--array", "the Array list")
    return line[0].upper() + line[1:] if line.partition(" ")[0].isalpha() else line
