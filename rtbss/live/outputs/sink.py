"""What every output of a session has in common."""

from rtbss.live.status import Controls
from rtbss.results import Piece


class Sink:
    """No method may block, unless the input is one that can wait."""

    lost = 0  # frames that it missed
    gaps = 0  # the breaks that they made
    delay = 0.0  # seconds from capture to output, without the engine's
    urgent = False  # a device is waiting, so it is served before the sources are named
    dead = False  # it has failed for good, and said so

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        """`arrived` is the time at which the newest input sample came."""
        raise NotImplementedError

    def flush(self) -> None:
        """The input has paused, so hold nothing back."""

    def close(self, complete: bool) -> None:
        """Begin to finish. A run is not `complete` if it failed, was cancelled or had no audio."""

    def finished(self) -> bool:
        """Asked after `close`, until it is true."""
        return True
