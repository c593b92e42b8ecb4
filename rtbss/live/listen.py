"""Separated audio and utterances as Python iterators."""

import queue
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from rtbss.errors import InputError, OutputError
from rtbss.live.events import EventFeed, caption_model
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.status import Notice
from rtbss.meeting.utterances import Event, Utterance
from rtbss.results import Snapshot
from rtbss.settings import Settings

if TYPE_CHECKING:
    from rtbss.meeting.whisper import Whisper

POLL_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Block:
    """A few milliseconds of output, during which each slot keeps its source."""

    audio: np.ndarray  # (samples, slots) float32
    ids: tuple[int, ...]  # the source on each slot; 0 where there is none
    start: int  # the input sample that audio[0] belongs to
    rate: int
    snapshot: Snapshot  # the latest
    reference: np.ndarray  # (samples,) the first microphone, aligned with `audio`
    images: np.ndarray | None  # (samples, slots, microphones), if asked for
    missed: int  # samples dropped just before this block, because the reader had fallen far behind


def listen(device: str | None = None, **options: Any) -> Iterator[Block]:
    """Separate what a sound device hears, and yield it as it comes.

    `options` are the keywords of `rtbss.Separator` and the fields of `rtbss.live.plan.Plan`, such as `seconds`,
    `record`, or `file` to play a recording in place of a device. The engine has its own process, so a slow loop body
    costs no input; it ends when the iterator is closed or dropped. Its warnings come through `warnings`.
    """
    return _blocks(_plan("listen", device, options))


def utterances(
    device: str | None = None,
    *,
    captions: bool = False,
    model: str | None = None,
    language: str | None = None,
    **options: Any,
) -> Iterator[Utterance]:
    """Yield each utterance as it ends, with its person, direction, times and audio. `options` are those of `listen`.

    With `captions` it has its text too, by the Whisper `model` in the `language`, which is otherwise detected.
    """
    plan = _plan("utterances", device, options)
    if (model or language) and not captions:
        raise InputError("`model` and `language` are for captions; give captions=True")
    return _utterances(plan, caption_model(model, language) if captions else None)


def _plan(caller: str, device: str | None, options: dict[str, Any]) -> Plan:
    settings = {name: options.pop(name) for name in Settings().keywords() if name in options}
    if unknown := options.keys() - {item.name for item in fields(Plan)} | options.keys() & {"settings", "pieces"}:
        raise InputError(f"{caller} has no option {min(unknown)!r}")
    return Plan(device, settings=Settings.of(settings), pieces=True, **options)


def _blocks(plan: Plan) -> Iterator[Block]:
    snapshot = Snapshot(0.0, ())
    failures: list[str] = []
    with Session(plan) as session:
        for item in session.pieces():
            failures += _warn(session.poll().notices)
            if item is None:
                continue
            piece, missed, rate = item
            snapshot = piece.snapshots[-1] if piece.snapshots else snapshot
            if len(piece.audio):
                yield Block(piece.audio, piece.ids, piece.start, rate, snapshot, piece.reference, piece.images, missed)
        failures += _warn(session.poll().notices)
    if session.error or failures:
        raise session.error or OutputError(failures[0])


def _utterances(plan: Plan, whisper: Whisper | None) -> Iterator[Utterance]:
    """The queue is short, so that a slow loop body holds the feed back as it would `listen`."""
    heard: queue.Queue[Utterance] = queue.Queue(maxsize=8)
    closed = threading.Event()
    failures: list[str] = []

    def deliver(event: Event) -> None:
        while isinstance(event, Utterance) and not closed.is_set():
            with suppress(queue.Full):
                return heard.put(event, timeout=POLL_SECONDS)

    with Session(plan) as session, EventFeed(session, whisper, deliver) as feed:
        try:
            while not (feed.wait(0) and heard.empty()):
                failures += _warn([*session.poll().notices, *feed.take_notices()])
                try:
                    utterance = heard.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    continue
                yield utterance
        finally:
            closed.set()
        failures += _warn([*session.poll().notices, *feed.take_notices()])
    if session.error or failures:
        raise session.error or OutputError(failures[0])


def _warn(notices: Sequence[Notice]) -> list[str]:
    """Returns the errors among them."""
    for notice in notices:
        if notice.level != "info":
            warnings.warn(notice.text, RuntimeWarning, stacklevel=3)
    return [notice.text for notice in notices if notice.level == "error"]
