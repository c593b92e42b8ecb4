"""Put names to the engine's sources, from what it has put out so far."""

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from rtbss.dsp.stft import analyse, hann
from rtbss.errors import InputError
from rtbss.recognition.classifier import Classifier, Evidence
from rtbss.recognition.mel import BANDS, FRAME_SECONDS, MelBank
from rtbss.recognition.propagation import Bands
from rtbss.recognition.speech import Speech
from rtbss.recognition.uncertainty import separated_bands
from rtbss.results import Piece, Snapshot
from rtbss.speech.bands import band_matrix
from rtbss.speech.voice import OFFSETS, Voice

LEAST_TO_ENROL, MOST_TO_ENROL = 5.0, 40.0  # seconds of a source's sound
STRETCH_SECONDS = 0.2  # that gather, at least, before they are listened to
MEMORY_SECONDS = 24.0  # of speech, over which evidence fades: another talker in the same seat takes the name over
SETTLED_SECONDS, SETTLED_MARGIN = 4.0, 0.25  # a clear case is then heard only now and then
SPARSE_SECONDS, SPARSE_SHARE = 1.5, 6  # for so long, in one such time of so many
DOUBT_SECONDS = 0.03  # a first name needs a margin of this over the seconds heard
KEEPING_MARGIN = 0.15  # by which a name may fall short, or behind another, and stay
REMEMBERED = 64  # talkers who hold no slot
LEAST_SHARE = 0.1  # of the microphone's power: a weaker frame is mostly leakage
LOWEST_HERTZ = 90.0
RANGE_DB = 30.0  # below a source's loud frames
FADE_DB_PER_SECOND = 1.0  # of that loudness, while it speaks


@dataclass
class _Talker:
    stretches: deque[np.ndarray] = field(default_factory=deque)  # the latest with sound: (2: output, microphone)
    samples: int = 0  # in them
    seconds: float = 0.0  # of all its stretches
    loudest: float = 0.0  # the power of a frame
    evidence: Evidence | None = None
    is_settled: bool = False
    name: str | None = None


class _Ear:
    """From a stretch (2: output, microphone) to the frames in which the source holds a fair share of the sound."""

    def __init__(self, rate: int, every: int) -> None:
        """The mixtures get one frame in `every`: those that overlap say little more, at twice the cost."""
        self.bank, self._every = MelBank(rate), every
        self.hop = self.bank.size // 2
        self._window = hann(self.bank.size) * np.float32(2 / self.bank.size)
        self._bands = band_matrix(rate, self.bank.size)
        self._judged = slice(int(np.searchsorted(self.bank.hertz, LOWEST_HERTZ)), len(self.bank.hertz))

    def hear(self, stretch: np.ndarray, loudest: float, lead_in: int = 0) -> tuple[Speech, float]:
        """And the power of the loudest frame so far. The first `lead_in` frames have been heard, and are context."""
        source, reference = analyse(stretch, self._window, self.hop).swapaxes(0, 1)
        powers = np.abs(source) ** 2
        own, heard = powers[:, self._judged].sum(1), (np.abs(reference[:, self._judged]) ** 2).sum(1)
        speaking = own > LEAST_SHARE * heard
        loudest = max(loudest, own[speaking].max(initial=0))
        speaking &= own > loudest * 10 ** (-RANGE_DB / 10)
        frames = np.arange(lead_in, len(own), self._every)
        kept = frames[speaking[frames]], slice(len(self.bank.hertz))
        bands = separated_bands(self.bank, source[kept], reference[kept])
        return Speech(bands.mean, bands.spread, Voice.of_bands(powers @ self._bands, speaking)), loudest


@dataclass(frozen=True, eq=False)
class RecentSpeech:
    """What a source has said lately, to enrol it by. It can be handed to another thread or process."""

    rate: int
    stretches: tuple[np.ndarray, ...]

    def clips(self) -> list[Bands]:
        speech, _ = _Ear(self.rate, every=1).hear(np.hstack(self.stretches), 0.0)
        if speech.voice.seconds < LEAST_TO_ENROL / 5:
            raise InputError("this talker was drowned out by other sounds; enrol it after it has spoken alone")
        return [speech]


class Namer:
    """Feed it every piece, in order. Without a model it only keeps each source's `voice`."""

    def __init__(self, rate: int, model: Classifier | None = None) -> None:
        self._rate, self._ear = rate, _Ear(rate, every=2)
        self._talkers: dict[int, _Talker] = {}  # the last to hold a slot come last
        self._pieces: list[Piece] = []
        self._snapshots: list[Snapshot] = []
        self._context: dict[int, np.ndarray] = {}  # by id: the end of the last stretch, for the embedding's windows
        self.model = self._given = model
        self._used = model and model.as_voices()
        if self._used:  # load the kernels now, rather than among the audio
            self._used.evidence(Bands(np.zeros((1, BANDS), np.float32), np.ones((1, 3 * BANDS - 1), np.float32)))

    def use(self, model: Classifier | None) -> None:
        """Change the model, as after an enrolment. Any thread may call it. Names stay until there is evidence."""
        self.model = model

    def names(self) -> dict[int, str]:
        """By id, on all the evidence so far."""
        return {id: talker.name for id, talker in self._talkers.items() if talker.name}

    def voice(self, source: int) -> RecentSpeech:
        talker = self._talkers.get(source, _Talker())
        if (seconds := talker.samples / self._rate) < LEAST_TO_ENROL:
            raise InputError(f"source {source} has spoken for {seconds:.1f} s; enrolment needs {LEAST_TO_ENROL:g} s")
        return RecentSpeech(self._rate, tuple(talker.stretches))

    def feed(self, piece: Piece) -> Piece:
        """The same piece, with names in its snapshots."""
        if self._pieces and piece.ids != self._pieces[0].ids:
            self._listen()
        self._pieces.append(piece)
        if not piece.snapshots:
            return piece
        self._snapshots += piece.snapshots
        merges = [pair for snapshot in piece.snapshots for pair in snapshot.merges]
        if merges or piece.stop - self._pieces[0].start >= STRETCH_SECONDS * self._rate:
            self._listen()
        for id, into in merges:
            self._merge(id, into)
        return replace(piece, snapshots=tuple(map(self._named, piece.snapshots)))

    def _named(self, snapshot: Snapshot) -> Snapshot:
        names = self.names()
        sources = (replace(source, name=names.get(source.id, source.name)) for source in snapshot.sources)
        return replace(snapshot, sources=tuple(sources)) if names else snapshot

    def _merge(self, id: int, into: int) -> None:
        if retired := self._talkers.pop(id, None):
            talker = self._talkers.setdefault(into, _Talker())
            talker.name = talker.name or retired.name
            for stretch in retired.stretches:
                self._keep(talker, stretch)
            if retired.evidence:
                self._judge(talker, retired.evidence, keep=1.0)

    def _listen(self) -> None:
        pieces, snapshots = self._pieces, self._snapshots
        self._pieces, self._snapshots = [], []
        if not snapshots:
            return
        self._remember({source.id for snapshot in snapshots for source in snapshot.sources})
        if (model := self.model) is not self._given:
            self._given, self._used = model, model and model.as_voices()
            for talker in self._talkers.values():
                talker.evidence, talker.is_settled = None, False
        audio, reference = pieces[0].audio, pieces[0].reference
        if len(pieces) > 1:
            audio, reference = np.concatenate([p.audio for p in pieces]), np.concatenate([p.reference for p in pieces])
        # A long piece, as from a whole-file method, is cut into stretches. A snapshot speaks for the time before it.
        count = max(1, int(len(audio) / self._rate / STRETCH_SECONDS / 2))
        ends = np.array([snapshot.time for snapshot in snapshots]) * self._rate - pieces[0].start
        for number in range(count if len(audio) >= self._ear.bank.size else 0):
            start, stop = len(audio) * number // count, len(audio) * (number + 1) // count
            first, last = np.searchsorted(ends[:-1], [(start + stop) / 2, stop])
            states = (state for snapshot in snapshots[first : last + 1] for state in snapshot.sources)
            active = {state.id for state in states if state.active and state.kind == "speech"}
            self._context = {
                id: self._hear(id, np.array([audio[start:stop, slot], reference[start:stop]]))
                for slot, id in enumerate(pieces[0].ids)
                if id in active
            }

    def _remember(self, present: set[int]) -> None:
        """Whoever has lost their slot keeps their name and evidence, and gives up their audio."""
        for id in present:
            self._talkers[id] = self._talkers.pop(id) if id in self._talkers else _Talker()
        absent = [id for id in self._talkers if id not in present]
        for id in absent:
            self._talkers[id].stretches.clear()
            self._talkers[id].samples = 0
        for id in absent[:-REMEMBERED]:
            del self._talkers[id]

    def _keep(self, talker: _Talker, stretch: np.ndarray) -> None:
        talker.stretches.append(stretch)
        talker.samples += stretch.shape[1]
        while talker.samples > MOST_TO_ENROL * self._rate:
            talker.samples -= talker.stretches.popleft().shape[1]

    def _hear(self, id: int, stretch: np.ndarray) -> np.ndarray:
        """Returns the context for the next stretch."""
        talker, seconds, hop = self._talkers[id], stretch.shape[1] / self._rate, self._ear.hop
        self._keep(talker, stretch)
        talker.seconds += seconds
        if self._used and not (talker.is_settled and int(talker.seconds / SPARSE_SECONDS) % SPARSE_SHARE):
            context = self._context.get(id, stretch[:, :0])
            loudest = talker.loudest * 10 ** (-FADE_DB_PER_SECOND * seconds / 10)
            lead_in = max(context.shape[1] // hop - 1, 0)
            speech, talker.loudest = self._ear.hear(np.hstack([context, stretch]), loudest, lead_in)
            if len(speech):
                passed = len(speech) * FRAME_SECONDS * (SPARSE_SHARE if talker.is_settled else 1)
                self._judge(talker, self._used.evidence(speech), keep=np.exp(-passed / MEMORY_SECONDS))
        return stretch[:, -(OFFSETS[-1] + 1) * hop :]

    def _judge(self, talker: _Talker, evidence: Evidence, keep: float) -> None:
        assert self._used is not None
        talker.evidence = evidence.after(talker.evidence, keep) if talker.evidence else evidence
        labels, margins = self._used.labels, self._used.margins(talker.evidence)
        seconds = talker.evidence.frames * FRAME_SECONDS
        is_sparse = talker.is_settled  # then less is heard, and less remembered
        talker.is_settled = (is_sparse or seconds > SETTLED_SECONDS) and abs(margins.max()) > SETTLED_MARGIN
        bonus = [KEEPING_MARGIN if label == talker.name else -DOUBT_SECONDS / seconds for label in labels]
        best = int(np.argmax(margins + bonus))
        talker.name = labels[best] if margins[best] + bonus[best] > 0 else None
