"""The live engine's settings and their limits."""

from dataclasses import dataclass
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

    def __post_init__(self) -> None:
        for name, count in (("the number of sources", self.sources), ("the most sources", self.max_sources)):
            if count is not None and not 1 <= count <= MOST_SOURCES:
                raise InputError(f"{name} must be from 1 to {MOST_SOURCES}, not {count}")
        shortest, longest = LATENCY_RANGE_MS
        if not shortest <= self.latency_ms <= longest:
            raise InputError(f"the latency must be from {shortest} to {longest} ms, not {self.latency_ms:g}")

    @property
    def slots(self) -> int:
        return self.sources or self.max_sources

    def ignores(self, azimuth: float | None) -> bool:
        return azimuth is not None and any(
            end - start >= 360 or (azimuth - start) % 360 <= (end - start) % 360 for start, end in self.ignore
        )
