"""Whether a newcomer is a young source after all, which should move there and keep its output."""

import math

from rtbss.tracking.birth import Proposal
from rtbss.tracking.detections import INFORMATION, TIME, delays_of, separations
from rtbss.tracking.track import Source

_YOUNG_SECONDS = 8.0
_NEARBY = 2.1  # widths
_PASSING_SECONDS = 0.6
_GAP_SECONDS = (-0.2, 1.5)  # from the last arrival at the start of a move to the first on the way


def twin(proposal: Proposal, sources: list[Source]) -> Source | None:
    for source in sources:
        unheard = source.path.last_heard < proposal.arrival[TIME]
        if unheard and (_misplaced(source, proposal) or _passed(source, proposal, sources)):
            return source
    return None


def _misplaced(source: Source, proposal: Proposal) -> bool:
    """It is nearby, and was placed far more vaguely: low bins alone give the right delays, only shrunk."""
    before, now = source.path.delays, delays_of(proposal.arrival)
    return (
        proposal.first_heard - source.first_heard < _YOUNG_SECONDS
        and 2 * source.path.information < proposal.arrival[INFORMATION]
        and before @ now > 0.96 * math.hypot(*before) * math.hypot(*now)
        and separations(now[None], before[None])[0, 0] < _NEARBY
    )


def _passed(source: Source, proposal: Proposal, sources: list[Source]) -> bool:
    """It was only heard in passing, on the straight way here from a source that had just fallen silent."""
    end, between = delays_of(proposal.arrival), source.path.delays
    return proposal.first_heard - source.first_heard < _PASSING_SECONDS and any(
        old.long_before(source)
        and _GAP_SECONDS[0] < source.first_heard - old.path.last_heard < _GAP_SECONDS[1]
        and math.dist(old.path.delays, between) + math.dist(between, end) < 1.15 * math.dist(old.path.delays, end)
        for old in sources
    )
