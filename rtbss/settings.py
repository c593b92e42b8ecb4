"""The live engine's settings and their limits."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from rtbss.errors import InputError

MOST_SOURCES = 16
LATENCY_RANGE_MS = (8, 512)


@dataclass(frozen=True)
class Settings:
    """The keywords of `rtbss.Separator`. Channels count from 1."""

    array: Any = None  # a preset's name, a file, (microphones, 3) positions in metres, or an Array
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

    def __post_init__(self) -> None:
        for name, count in (("the number of sources", self.sources), ("the most sources", self.max_sources)):
            if count is not None and not (isinstance(count, Integral) and 1 <= count <= MOST_SOURCES):
                raise InputError(f"{name} must be a whole number from 1 to {MOST_SOURCES}, not {count!r}")
        for name in ("microphones", "playback"):
            if (channels := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(channels))
        try:
            object.__setattr__(self, "ignore", tuple((float(start), float(end)) for start, end in self.ignore))
        except (TypeError, ValueError):
            raise InputError(f"ignore takes pairs of degrees, such as [(10, 20)], not {self.ignore!r}") from None
        shortest, longest = LATENCY_RANGE_MS
        if not shortest <= self.latency_ms <= longest:
            raise InputError(f"the latency must be from {shortest} to {longest} ms, not {self.latency_ms:g}")

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """From a caller's keywords."""
        names = [field.name for field in fields(cls)]
        if unknown := options.keys() - names:
            raise InputError(f"the live engine has no option {min(unknown)!r}; its own are: {', '.join(names)}")
        return cls(**options)

    @property
    def slots(self) -> int:
        return self.sources or self.max_sources

    def ignores(self, azimuth: float | None) -> bool:
        return azimuth is not None and any(
            end - start >= 360 or (azimuth - start) % 360 <= (end - start) % 360 for start, end in self.ignore
        )
