"""What the engine knows of one source."""

from dataclasses import dataclass

from rtbss.tracking.trajectory import Path

_KNOWN_SECONDS = 4.5


@dataclass(eq=False)
class Source:
    path: Path
    first_heard: float  # seconds
    last_active: float
    id: int = 0  # 0 while it is modelled but has no output, as in an ignored direction
    slot: int = -1  # from 0
    activity: float = 1.0
    relevance: float = 0.0
    azimuth: float | None = None
    elevation: float | None = None
    ignored: bool = False

    def long_before(self, other: "Source") -> bool:
        """Whether it was well known when `other` began. A younger source's output still holds the others' voices."""
        return other.first_heard - self.first_heard > _KNOWN_SECONDS
