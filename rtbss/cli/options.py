"""Options that mean the same in every command."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rtbss.errors import InputError
from rtbss.settings import LATENCY_RANGE_MS, Settings
from rtbss.text import parse_channels, parse_ranges

Command = Callable[..., Any]
Propagation = Annotated[
    Literal["moments", "unscented", "taylor"], typer.Option(help="How uncertainty is carried to the MFCCs.")
]
Names = Annotated[
    Path | None, typer.Option("--names", metavar="MODEL", help="Name the talkers, by a model from `rtbss classify`.")
]


def option(flags: str, metavar: str | None, help: str) -> Any:
    return typer.Option(*flags.split(), metavar=metavar, help=help, show_default=False)


Rate = Annotated[int | None, option("--rate", "HZ", "Work and write at this rate. Default: the input's.")]
InputRate = Annotated[
    int | None, option("--input-rate", "HZ", "The rate of raw PCM, or of a device that misstates it.")
]
InputChannels = Annotated[int | None, option("--input-channels", "N", "Likewise, its number of channels.")]
Buffer = Annotated[float | None, option("--buffer", "MS", "The devices' buffers; raise it against dropouts.")]
Overwrite = Annotated[bool, option("--overwrite", None, "Replace another recording's results, and changed files.")]


def refuse_file(device: str | None, command: str) -> None:
    """`command` is the one that takes the file which was given as --input."""
    if device and Path(device).suffix and Path(device).is_file():
        raise InputError(f"--input names a sound device; for a file, use `rtbss {command} {device}`")


def in_place_of(
    name: str, collect: Callable[..., Any], parameters: Sequence[inspect.Parameter] | None = None
) -> Callable[[Command], Command]:
    """A decorator. It shows typer the `parameters` of `collect` in place of the one named, which gets its result."""
    shown = list(inspect.signature(collect).parameters.values()) if parameters is None else parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def expanded(**values: Any) -> Any:
            collected = collect(**{parameter.name: values.pop(parameter.name) for parameter in shown})
            return command(**values, **{name: collected})

        own = inspect.signature(command).parameters.values()
        merged = [p.replace(kind=p.KEYWORD_ONLY) for old in own for p in (shown if old.name == name else [old])]
        expanded.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
        return expanded

    return decorate


def _read_settings(
    array: Annotated[
        str | None, option("--array", "NAME|FILE", "A preset, an ODAS .cfg, or JSON with the positions in metres.")
    ] = None,
    microphones: Annotated[
        str | None,
        option("--channels", "3,5-8", "The microphones. Default: the preset's, else all but the dead and the copies."),
    ] = None,
    focus: Annotated[
        str | None,
        option("--focus", "near|NAME|DEGREES", "One output: whoever is close, an enrolled voice, or a direction."),
    ] = None,
    sources: Annotated[int | None, option("--sources", "N", "Fix the number of sources. Default: find it.")] = None,
    max_sources: Annotated[
        int | None, option("--max-sources", "N", f"The most sources at a time. Default: {Settings.max_sources}.")
    ] = None,
    sounds: Annotated[
        bool | None, option("--sounds/--no-sounds", None, "Sources that are not speech get outputs too.")
    ] = None,
    latency_ms: Annotated[
        float | None,
        option(
            "--latency",
            "MS",
            "The live engine's delay, {} to {}. Default: {}.".format(*LATENCY_RANGE_MS, Settings.latency_ms),
        ),
    ] = None,
    linear: Annotated[
        bool | None, option("--linear/--no-linear", None, "No masks, only linear filters: for recognisers.")
    ] = None,
    images: Annotated[
        bool | None, option("--images/--no-images", None, "Write each source as all microphones hear it.")
    ] = None,
    dereverb: Annotated[
        bool | None, option("--dereverb/--no-dereverb", None, "Also remove late reverberation.")
    ] = None,
    playback: Annotated[
        str | None,
        option("--playback", "CH", "Channels with the device's own sound, to cancel; or none. Default: the preset's."),
    ] = None,
    ignore: Annotated[
        list[str] | None, option("--ignore", "FROM-TO", "Keep out sources at these azimuths. May be repeated.")
    ] = None,
) -> Settings:
    """Each parameter is a field of `Settings`, and None where the user did not give it."""
    given = {name: value for name, value in locals().items() if value not in (None, [])}
    from rtbss.spatial.arrays import load_array

    parsers: dict[str, Callable[[Any], Any]] = {
        "array": load_array,
        "microphones": lambda text: parse_channels(text, "--channels"),
        "focus": lambda text: None if text == "none" else text,
        "playback": lambda text: () if text == "none" else parse_channels(text, "--playback"),
        "ignore": lambda texts: parse_ranges(",".join(texts), "--ignore"),
    }
    return Settings.of({name: parsers[name](value) if name in parsers else value for name, value in given.items()})


with_settings = in_place_of("settings", _read_settings)
