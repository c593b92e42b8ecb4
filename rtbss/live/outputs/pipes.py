"""Outputs that go through the parent process: raw PCM, and pieces for Python."""

from rtbss.dsp.limiter import Limiter
from rtbss.io import pcm
from rtbss.live.outputs.sink import Sink
from rtbss.live.status import Controls
from rtbss.live.worker.link import Link
from rtbss.results import Piece


class PieceSink(Sink):
    """A reader that falls far behind a live input misses audio, and is told how much."""

    reader = "the Python reader"

    def __init__(self, link: Link, rate: int) -> None:
        self._link, self._rate = link, rate
        self._missed = 0

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        if self._send(piece, len(piece.audio) / self._rate):
            self._missed = 0
            return
        if not self.lost:
            self._link.notify("warning", f"{self.reader} is too slow, and misses some of the audio")
        self.gaps += not self._missed
        self._missed += len(piece.audio)
        self.lost += len(piece.audio)

    def _send(self, piece: Piece, seconds: float) -> bool:
        return self._link.send_audio("piece", (piece, self._missed, self._rate), seconds)


class PcmSink(PieceSink):
    reader = "the reader of standard output"

    def __init__(self, link: Link, rate: int, slots: int, pcm_format: str) -> None:
        super().__init__(link, rate)
        self._limiter, self._format = Limiter(rate, slots), pcm_format

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        self.dead = self._link.stdout_closed
        if not self.dead:
            super().write(piece, arrived, controls)

    def _send(self, piece: Piece, seconds: float) -> bool:
        return self._link.send_audio("pcm", pcm.encode(self._limiter.process(piece.audio), self._format), seconds)
