"""The engine's settings: the one object in which options travel from a command or a call to the engine."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from rtbss.errors import InputError

if TYPE_CHECKING:
    from rtbss.spatial.arrays import ArraySpec

MOST_SOURCES = 16
LATENCY_RANGE_MS = (8, 2000)
NEAR = "near"  # the focus on whoever is close to the microphones
WIRING = ("array", "microphones", "playback")  # the settings that describe one input
_DEGREES = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)°?")


@dataclass(frozen=True)
class Settings:
    """The keywords of `rtbss.Separator`. Channels count from 1, and None stands for the default."""

    array: ArraySpec | None = None  # a preset's name, a file, (microphones, 3) positions in metres, or an Array
    microphones: tuple[int, ...] | None = None
    sources: int | None = None
    max_sources: int = 6
    latency_ms: float = 32
    linear: bool = False
    images: bool = False
    dereverb: bool = False
    playback: tuple[int, ...] | None = None
    ignore: tuple[tuple[float, float], ...] = ()  # degrees, each anticlockwise from the first to the second
    sounds: bool = False  # whether sources that are not speech get outputs too
    focus: str | float | None = None  # the one talker to put out: NEAR, an enrolled name, or degrees of azimuth
    # Not a setting: the names of those that the user gave, so that even a default value can overrule a recording's.
    explicit: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def __post_init__(self) -> None:
        for name, default in _DEFAULTS.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
            elif isinstance(default, bool) and getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}")
        for name, count in (("the number of sources", self.sources), ("the most sources", self.max_sources)):
            whole = isinstance(count, Integral) and not isinstance(count, bool)
            if count is not None and not (whole and 1 <= count <= MOST_SOURCES):
                raise InputError(f"{name} must be a whole number from 1 to {MOST_SOURCES}, not {count!r}")
        for name in ("microphones", "playback"):
            if (channels := getattr(self, name)) is not None:
                if not isinstance(channels, Iterable):
                    raise InputError(f"{name} takes a list of channels, such as [1, 2], not {channels!r}")
                object.__setattr__(self, name, tuple(channels))
        try:
            object.__setattr__(self, "ignore", tuple((float(start), float(end)) for start, end in self.ignore))
        except TypeError, ValueError:
            raise InputError(f"ignore takes pairs of degrees, such as [(10, 20)], not {self.ignore!r}") from None
        shortest, longest = LATENCY_RANGE_MS
        if not isinstance(self.latency_ms, int | float | Real):
            raise InputError(f"the latency must be a number of milliseconds, not {self.latency_ms!r}")
        if not shortest <= self.latency_ms <= longest:
            raise InputError(f"the latency must be from {shortest} to {longest} ms, not {self.latency_ms:g}")
        object.__setattr__(self, "focus", _checked_focus(self.focus))

    @classmethod
    def of(cls, options: Mapping[str, Any] | Settings) -> Settings:
        """From a caller's keywords, or from a recording's plain data. Every one of them counts as given."""
        if isinstance(options, Settings):
            return options
        if unknown := options.keys() - {*_DEFAULTS, "explicit"}:
            raise InputError(f"the live engine has no option {min(unknown)!r}; its own are: {', '.join(_DEFAULTS)}")
        return cls(**{"explicit": frozenset(options), **options})

    def keywords(self) -> dict[str, Any]:
        """Every setting, as `rtbss.Separator` takes them."""
        return {name: getattr(self, name) for name in _DEFAULTS}

    def given(self) -> dict[str, Any]:
        """The settings that the user named, and those that differ from their defaults."""
        return {
            name: value
            for name, value in self.keywords().items()
            if name in self.explicit or (value is not None and (_DEFAULTS[name] is None or value != _DEFAULTS[name]))
        }

    def over(self, stored: Mapping[str, Any] | Settings, *, wiring_only: bool = False) -> Settings:
        """The `stored` settings of a recording or a device, overruled by what the user gave.

        With `wiring_only`, only what describes the input is taken from them: for methods other than the live engine.
        """
        kept = {name: value for name, value in Settings.of(stored).given().items() if name in WIRING or not wiring_only}
        return Settings.of(kept | self.given())

    def as_json(self) -> dict[str, Any]:
        """Every setting as plain data. The array goes in whole, so that they hold when its file has changed or gone."""
        from rtbss.spatial.arrays import load_array  # not at the top, or `rtbss --help` would wait for NumPy

        return self.keywords() | {"array": None if self.array is None else load_array(self.array).as_json()}

    @property
    def slots(self) -> int:
        """How many talkers are modelled at a time."""
        return self.sources or self.max_sources

    @property
    def outputs(self) -> int:
        """How many channels come out."""
        return self.slots if self.focus is None else 1

    @property
    def focus_name(self) -> str | None:
        """The enrolled voice that is the focus, if it is one."""
        return self.focus if isinstance(self.focus, str) and self.focus != NEAR else None

    def ignores(self, azimuth: float | None) -> bool:
        return azimuth is not None and any(
            end - start >= 360 or (azimuth - start) % 360 <= (end - start) % 360 for start, end in self.ignore
        )


_DEFAULTS = {item.name: item.default for item in fields(Settings) if item.name != "explicit"}


def _checked_focus(focus: object) -> str | float | None:
    """Text that is a number means degrees."""
    if isinstance(focus, str) and (text := focus.strip()):
        if not _DEGREES.fullmatch(text):
            return NEAR if text.lower() == NEAR else text
        focus = float(text.rstrip("°"))
    if isinstance(focus, Real) and not isinstance(focus, bool) and math.isfinite(focus):
        return float(focus)
    if focus is not None:
        raise InputError(f"the focus must be {NEAR!r}, an enrolled name, or degrees of azimuth; not {focus!r}")
    return None
