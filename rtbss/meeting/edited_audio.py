"""An output folder's audio while it is edited. Samples only shift between files, so the files keep their sum."""

from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from rtbss.dsp.reader import Reader, united
from rtbss.errors import InputError
from rtbss.io import wav
from rtbss.meeting.folder import RESIDUAL, Meeting, audio_file
from rtbss.meeting.history import Change

RAMP_SECONDS = 0.005  # at each end of a moved stretch, against clicks
BLOCK_SAMPLES = 1 << 19
PATCHED_SHARE = 0.25  # of a file: with more changed, it is written anew


class EditedAudio:
    """Each shift wraps the files' readers. No sample is read before `write`."""

    def __init__(self, meeting: Meeting, files: ExitStack) -> None:
        self._meeting, self._files = meeting, files
        self._readers: dict[int, Reader] = {}
        self.changed: dict[int, list[tuple[int, int]]] = {}  # by id: spans of samples
        self.flows: list[tuple[int, int, float, float]] = []  # sound went from, to, between these seconds

    def add_silent(self, id: int, like: int) -> None:
        model = self._reader(like)
        self._readers[id] = replace(
            model, read=lambda start, stop: np.zeros((stop - start, model.channels), np.float32)
        )

    def shift(self, source: int, target: int, first: int, last: int) -> None:
        """Take samples `first` to `last` out of one file, and add them to another."""
        giver, taker, rate = self._reader(source), self._reader(target), self._meeting.rate
        if target != RESIDUAL and giver.channels != taker.channels:
            raise InputError(f"{audio_file(source)} and {audio_file(target)} differ in their number of channels")
        ramp = min(RAMP_SECONDS * rate, (last - first) / 4)
        rise, fall = ramp if first > 0 else 0, ramp if last < giver.length else 0
        knots = [first - 1, first - 1 + rise, last - fall, last]

        def share(start: int, stop: int) -> np.ndarray | np.float32:
            if knots[1] <= start and stop <= knots[2]:
                return np.float32(1)
            return np.interp(np.arange(start, stop), knots, [0, 1, 1, 0]).astype(np.float32)[:, None]

        def given(start: int, stop: int) -> np.ndarray:
            return giver.read(start, stop) * (1 - share(start, stop))

        def taken(start: int, stop: int) -> np.ndarray:
            return taker.read(start, stop) + giver.read(start, stop)[:, : taker.channels] * share(start, stop)

        self._readers[source], self._readers[target] = replace(giver, read=given), replace(taker, read=taken)
        for id in (source, target):
            self.changed.setdefault(id, []).append((first, last))
        self.flows.append((source, target, first / rate, last / rate))

    def write(self, change: Change, kept: Container[int], progress: Callable[[float], None]) -> None:
        """The files of the ids that are `kept`. Short spans are patched in place; other files are swapped whole."""
        whole = [(0, self._meeting.length)]
        spans = {id: united(spans) for id, spans in self.changed.items() if id in kept}
        spans = {id: own if self._may_patch(id, own) else whole for id, own in spans.items()}
        total, done = sum(last - first for own in spans.values() for first, last in own), 0

        def blocks(audio: Reader, first: int, last: int) -> Iterator[bytes]:
            nonlocal done
            for start in range(first, last, BLOCK_SAMPLES):
                progress(done / total)
                block = audio.read(start, min(start + BLOCK_SAMPLES, last))
                done += len(block)
                yield block.astype("<f4").tobytes()

        for id, own in spans.items():
            audio = self._readers[id]
            if own is whole:
                with change.replace(audio_file(id)).open("wb") as file:
                    file.write(wav.header(audio.rate, audio.channels, audio.length))
                    file.writelines(blocks(audio, *whole[0]))
            else:
                for first, last in own:
                    offset = wav.HEADER_BYTES + 4 * audio.channels * first
                    change.patch(audio_file(id), offset, blocks(audio, first, last))

    def _reader(self, id: int) -> Reader:
        if id not in self._readers:
            self._readers[id] = self._files.enter_context(self._meeting.audio(id))
        return self._readers[id]

    def _may_patch(self, id: int, spans: list[tuple[int, int]]) -> bool:
        """Only a file that is as rtbss wrote it, and that no other folder shares by a link."""
        path, audio = self._meeting.folder / audio_file(id), self._readers[id]
        if sum(last - first for first, last in spans) > PATCHED_SHARE * audio.length or not path.exists():
            return False
        with path.open("rb") as file:
            is_ours = file.read(wav.HEADER_BYTES) == wav.header(audio.rate, audio.channels, audio.length)
        return is_ours and not path.is_symlink() and path.stat().st_nlink == 1
