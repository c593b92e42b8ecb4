"""A session's outputs as one: its sinks, and the recordings that come and go."""

import numpy as np

from rtbss.io.recording import Event
from rtbss.live.outputs.disk import Recorder
from rtbss.live.outputs.sink import Sink
from rtbss.live.status import Controls
from rtbss.results import Piece


class Outputs:
    def __init__(self) -> None:
        self.sinks: list[Sink] = []
        self.recorder: Recorder | None = None
        self._recorders: list[Recorder] = []  # the closed ones too, which may still be writing

    @property
    def all_dead(self) -> bool:
        return bool(self.sinks) and all(sink.dead for sink in self.sinks) and self.recorder is None

    @property
    def recorded(self) -> float:
        """Seconds in the latest recording."""
        return self._recorders[-1].seconds if self._recorders else 0.0

    def add(self, sink: Sink) -> None:
        self.sinks.append(sink)

    def remove(self, sink: Sink) -> None:
        self.sinks.remove(sink)

    def write(self, piece: Piece, arrived: float, controls: Controls, *, urgent: bool) -> None:
        for sink in self.sinks:
            if sink.urgent == urgent and not sink.dead:
                sink.write(piece, arrived, controls)

    def start_recording(self, recorder: Recorder, state: list[Event]) -> None:
        """`state` is the events that bring a replay's engine to where this one is."""
        self.recorder = recorder
        self._recorders.append(recorder)
        for event in state:
            recorder.note(event)

    def stop_recording(self) -> None:
        if self.recorder:
            self.recorder.close()
        self.recorder = None

    def record(self, block: np.ndarray) -> None:
        if self.recorder:
            self.recorder.write(block)
            if self.recorder.writer.dead:
                self.stop_recording()

    def flush(self) -> None:
        for sink in self.sinks:
            sink.flush()
        if self.recorder:
            self.recorder.flush()

    def close(self, complete: bool) -> None:
        self.stop_recording()
        for sink in self.sinks:
            sink.close(complete)

    def finished(self) -> bool:
        """Every one is asked, since that is when it reports a failure."""
        answers = [sink.finished() for sink in self.sinks] + [one.writer.finished() for one in self._recorders]
        return all(answers)
