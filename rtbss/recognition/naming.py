"""Put names to the engine's sources, from what it has put out so far."""

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from rtbss.errors import InputError
from rtbss.recognition.classifier import UNKNOWN, Classifier, Evidence
from rtbss.recognition.clips import sounding
from rtbss.recognition.mel import BANDS, FRAME_SECONDS, HOP_SECONDS, MelBank
from rtbss.recognition.propagation import Bands, propagate
from rtbss.recognition.uncertainty import wiener_variances
from rtbss.results import Piece, Snapshot

LEAST_TO_ENROL, MOST_TO_ENROL = 5.0, 40.0  # seconds of a source's sound
_STRETCH = 0.45  # seconds that gather, at least, before they are listened to
_MEMORY = 750  # frames of evidence: another talker in the same seat takes the name over
_SETTLED = 125  # frames, after which a source is heard only in one stretch of `_SPARSE`
_SPARSE = 6
_CONFIDENT = 0.65  # for a first name, or another one
_LEAST_SHARE = 0.1  # of the microphone's power: a weaker frame is mostly leakage
_RANGE_DB = 30  # below a source's loud frames
_FADE_DB = 0.5  # of that loudness, each stretch


@dataclass
class _Talker:
    stretches: deque[np.ndarray] = field(default_factory=deque)  # the latest with sound: (2: output, microphone)
    samples: int = 0  # in them
    count: int = 0  # of all its stretches
    loudest: float = -np.inf  # dB
    evidence: Evidence | None = None
    name: str | None = None


def _frames(bank: MelBank, stretch: np.ndarray) -> Bands:
    """Those in which the source holds a fair share of the sound."""
    source, reference = bank.spectra(stretch[0]), bank.spectra(stretch[1])
    own, heard = ((abs(spectra[:, 3:]) ** 2).sum(1) for spectra in (source, reference))  # from 100 Hz up
    keep = own > _LEAST_SHARE * heard
    return propagate(bank, source[keep], wiener_variances(source[keep], reference[keep]))


@dataclass(frozen=True, eq=False)
class Voice:
    """What a source has said lately, to enrol it by. It can be handed to another thread or process."""

    rate: int
    stretches: tuple[np.ndarray, ...]

    def clips(self) -> list[Bands]:
        bank = MelBank(self.rate)
        bands = Bands.join([_frames(bank, stretch) for stretch in self.stretches])
        if len(bands) * HOP_SECONDS < LEAST_TO_ENROL / 5:
            raise InputError("this talker was drowned out by other sounds; enrol it after it has spoken alone")
        return [sounding(bands)]


class Namer:
    """Feed it every piece, in order. Without a model it only keeps each source's `voice`."""

    def __init__(self, rate: int, model: Classifier | None = None) -> None:
        self._bank = MelBank(rate, FRAME_SECONDS)  # frames that overlap would say little more, at twice the cost
        self._talkers: dict[int, _Talker] = {}
        self._pieces: list[Piece] = []
        self._snapshots: list[Snapshot] = []
        self.model = self._used = model
        if model:  # load the kernels now, rather than among the audio
            model.evidence(Bands(np.zeros((1, BANDS), np.float32), np.ones((1, 2 * BANDS - 1), np.float32)))

    def use(self, model: Classifier | None) -> None:
        """Change the model, as after an enrolment. Any thread may call it. Names stay until there is evidence."""
        self.model = model

    def names(self) -> dict[int, str]:
        """By id, on all the evidence so far."""
        return {id: talker.name for id, talker in self._talkers.items() if talker.name}

    def voice(self, source: int) -> Voice:
        talker = self._talkers.get(source, _Talker())
        if (seconds := talker.samples / self._bank.rate) < LEAST_TO_ENROL:
            raise InputError(f"source {source} has spoken for {seconds:.1f} s; enrolment needs {LEAST_TO_ENROL:g} s")
        return Voice(self._bank.rate, tuple(talker.stretches))

    def feed(self, piece: Piece) -> Piece:
        """The same piece, with names in its snapshots."""
        if self._pieces and piece.ids != self._pieces[0].ids:
            self._listen()
        self._pieces.append(piece)
        if not piece.snapshots:
            return piece
        self._snapshots += piece.snapshots
        if piece.start + len(piece.audio) - self._pieces[0].start >= _STRETCH * self._bank.rate:
            self._listen()
        return replace(piece, snapshots=tuple(map(self._named, piece.snapshots)))

    def _named(self, snapshot: Snapshot) -> Snapshot:
        names = self.names()
        sources = (
            replace(source, name=names[source.id]) if source.id in names else source for source in snapshot.sources
        )
        return replace(snapshot, sources=tuple(sources)) if names else snapshot

    def _listen(self) -> None:
        pieces, snapshots = self._pieces, self._snapshots
        self._pieces, self._snapshots = [], []
        if not snapshots:
            return
        present = {source.id for snapshot in snapshots for source in snapshot.sources}
        self._talkers = {id: self._talkers.get(id) or _Talker() for id in present}
        if (model := self.model) is not self._used:
            self._used = model
            for talker in self._talkers.values():
                talker.evidence = None
        audio, reference = pieces[0].audio, pieces[0].reference
        if len(pieces) > 1:
            audio, reference = np.concatenate([p.audio for p in pieces]), np.concatenate([p.reference for p in pieces])
        # A long piece, as from a whole-file method, is cut into stretches. A snapshot speaks for the time before it.
        count = max(1, int(len(audio) / self._bank.rate / _STRETCH))
        ends = np.array([snapshot.time for snapshot in snapshots]) * self._bank.rate - pieces[0].start
        for number in range(count if len(audio) >= self._bank.size else 0):
            start, stop = len(audio) * number // count, len(audio) * (number + 1) // count
            first, last = np.searchsorted(ends[:-1], [start + 0.1 * self._bank.rate, stop])
            active = {s.id for snapshot in snapshots[first : last + 1] for s in snapshot.sources if s.activity > 0.5}
            for slot, id in enumerate(pieces[0].ids):
                if id in active:
                    self._hear(self._talkers[id], np.array([audio[start:stop, slot], reference[start:stop]]))

    def _hear(self, talker: _Talker, stretch: np.ndarray) -> None:
        talker.stretches.append(stretch)
        talker.samples, talker.count = talker.samples + stretch.shape[1], talker.count + 1
        while talker.samples > MOST_TO_ENROL * self._bank.rate:
            talker.samples -= talker.stretches.popleft().shape[1]
        settled = talker.evidence is not None and talker.evidence.frames > _SETTLED
        if self._used is None or (settled and talker.count % _SPARSE):
            return
        if not len(bands := _frames(self._bank, stretch)):
            return
        levels = bands.levels
        talker.loudest = max(talker.loudest - _FADE_DB, levels.max())
        if not len(bands := bands[levels > talker.loudest - _RANGE_DB]):
            return
        evidence = self._used.evidence(bands)
        if talker.evidence:
            evidence = evidence.after(talker.evidence, 1 - len(bands) * (_SPARSE if settled else 1) / _MEMORY)
        talker.evidence, verdict = evidence, self._used.verdict(evidence)
        if verdict.label == UNKNOWN:
            talker.name = None
        elif verdict.confidence > _CONFIDENT:
            talker.name = verdict.label
