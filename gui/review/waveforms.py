"""The outline of each track's waveform. It is read in the background, since an hour's files hold gigabytes."""

import threading
from contextlib import suppress

import numpy as np

from rtbss.errors import InputError
from rtbss.meeting.folder import RESIDUAL, Meeting, audio_file

STEP_SECONDS = 0.005
CHUNK_STEPS = 6000  # read at once
COARSE_STEPS = 20  # in one step of the outline that wide views use


class Waveform:
    """The largest magnitude in each step of a file's first channel; zero where it has not been read yet."""

    def __init__(self, meeting: Meeting, id: int) -> None:
        self._meeting, self._id, self._rate, self._step = meeting, id, meeting.rate, round(STEP_SECONDS * meeting.rate)
        chunks = -(-meeting.length // (self._step * CHUNK_STEPS))
        self.unread = set(range(chunks))
        self.peak = 0.0
        self._fine = np.zeros(chunks * CHUNK_STEPS + 1, np.float32)
        self._coarse = np.zeros(chunks * CHUNK_STEPS // COARSE_STEPS + 1, np.float32)

    def between(self, edges: np.ndarray) -> np.ndarray:
        """The peak from each of these evenly spaced times, in seconds, to the next."""
        steps, peaks = edges * self._rate / self._step, self._fine
        if steps[1] - steps[0] > 2 * COARSE_STEPS:
            steps, peaks = steps / COARSE_STEPS, self._coarse
        indices = np.clip(steps.astype(np.intp), 0, len(peaks) - 1)
        return np.maximum.reduceat(peaks[: indices[-1] + 1], indices)[:-1]

    def distance(self, chunk: int, seconds: float) -> float:
        return abs((chunk + 0.5) * CHUNK_STEPS * self._step / self._rate - seconds)

    def read(self, chunk: int) -> None:
        first, size = chunk * CHUNK_STEPS, CHUNK_STEPS * self._step
        # A file that cannot be read is drawn flat. Playing it says what is wrong with it.
        with suppress(InputError), self._meeting.audio(self._id) as audio:
            block = np.abs(audio.read(chunk * size, min((chunk + 1) * size, audio.length))[:, 0])
            peaks = np.nan_to_num(np.maximum.reduceat(block, np.arange(0, len(block), self._step)), posinf=0)
            self._fine[first : first + len(peaks)] = peaks
            coarse = self._fine[first : first + CHUNK_STEPS].reshape(-1, COARSE_STEPS).max(1)
            self._coarse[first // COARSE_STEPS :][: len(coarse)] = coarse
            self.peak = max(self.peak, float(coarse.max()))
        self.unread.discard(chunk)


class Waveforms:
    """Those of one folder. The part in view is read first, and a file that an edit has left alone only once."""

    def __init__(self) -> None:
        self.by_id: dict[int, Waveform] = {}
        self.in_view = 0.0  # seconds
        self._by_stamp: dict[tuple[object, ...], Waveform] = {}
        self._halt = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def peak(self) -> float:
        return max((waveform.peak for waveform in self.by_id.values()), default=0.0)

    @property
    def unread(self) -> int:
        return sum(len(waveform.unread) for waveform in self.by_id.values())

    def load(self, meeting: Meeting) -> None:
        """If a file cannot be read it raises InputError, and keeps what it had."""
        stamps = {id: _stamp(meeting, id) for id in (*meeting.sources, RESIDUAL)}
        self.halt()
        self.by_id = {id: self._by_stamp.get(stamp) or Waveform(meeting, id) for id, stamp in stamps.items()}
        self._by_stamp = {stamp: self.by_id[id] for id, stamp in stamps.items()}
        self._halt.clear()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def halt(self) -> None:
        """Leave no file open: Windows would refuse an edit of it."""
        self._halt.set()
        if self._thread:
            self._thread.join()

    def _read(self) -> None:
        waveforms = list(self.by_id.values())
        while unread := next((waveform for waveform in waveforms if waveform.unread), None):
            chunk = min(unread.unread, key=lambda chunk: unread.distance(chunk, self.in_view))
            for waveform in waveforms:
                if self._halt.is_set():
                    return
                if chunk in waveform.unread:
                    waveform.read(chunk)


def _stamp(meeting: Meeting, id: int) -> tuple[object, ...]:
    with meeting.audio(id):
        file = (path := meeting.folder / audio_file(id)).stat()
    return path, meeting.length, file.st_ino, file.st_size, file.st_mtime_ns
