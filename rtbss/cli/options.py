"""Options that mean the same in every command."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rtbss.limits import check_rate
from rtbss.settings import Settings
from rtbss.text import parse_channels, parse_ranges

Command = Callable[..., Any]
Propagation = Annotated[
    Literal["moments", "unscented", "taylor"], typer.Option(help="How uncertainty is carried to the MFCCs.")
]
Names = Annotated[
    Path | None, typer.Option("--names", metavar="MODEL", help="Name the talkers, by a model from `rtbss classify`.")
]


@dataclass(frozen=True)
class EngineOptions:
    """What the user asked for, and no defaults: so that it can overrule a recording's settings."""

    given: dict[str, Any] = field(default_factory=dict)  # fields of Settings; the array is loaded
    rate: int | None = None

    def settings(self) -> Settings:
        return Settings(**self.given)


def option(flags: str, metavar: str | None, help: str) -> Any:
    return typer.Option(*flags.split(), metavar=metavar, help=help, show_default=False)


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


def _read_engine_options(
    array: Annotated[
        str | None, option("--array", "NAME|FILE", "A preset, an ODAS .cfg, or JSON with the positions in metres.")
    ] = None,
    channels: Annotated[
        str | None,
        option("--channels", "3,5-8", "The microphones. Default: the preset's, else all but the dead and the copies."),
    ] = None,
    sources: Annotated[int | None, option("--sources", "N", "Fix the number of sources. Default: find it.")] = None,
    max_sources: Annotated[
        int | None, option("--max-sources", "N", f"The most sources at a time. Default: {Settings.max_sources}.")
    ] = None,
    latency: Annotated[
        float | None, option("--latency", "MS", f"The live engine's delay, 8 to 512. Default: {Settings.latency_ms}.")
    ] = None,
    rate: Annotated[int | None, option("--rate", "HZ", "Work and write at this rate. Default: the input's.")] = None,
    linear: Annotated[bool | None, option("--linear/--no-linear", None, "No post-filter: for recognisers.")] = None,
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
) -> EngineOptions:
    from rtbss.spatial.arrays import load_array

    if rate is not None:
        check_rate(rate)
    fields = {
        "array": None if array is None else load_array(array),
        "microphones": None if channels is None else parse_channels(channels, "--channels"),
        "sources": sources,
        "max_sources": max_sources,
        "latency_ms": latency,
        "linear": linear,
        "images": images,
        "dereverb": dereverb,
        "playback": None if playback is None else () if playback == "none" else parse_channels(playback, "--playback"),
        "ignore": parse_ranges(",".join(ignore), "--ignore") if ignore else None,
    }
    options = EngineOptions({name: value for name, value in fields.items() if value is not None}, rate)
    options.settings()  # checks the limits
    return options


with_engine_options = in_place_of("engine", _read_engine_options)
