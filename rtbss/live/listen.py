"""Separated audio as a Python iterator."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rtbss.errors import InputError, OutputError
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.results import Snapshot
from rtbss.settings import Settings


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
    """Separate what a sound card hears, and yield it as it comes.

    `options` are the keywords of `rtbss.Separator` and the fields of `rtbss.live.plan.Plan`, such as `seconds`,
    `record`, or `file` to play a recording in place of a card. The engine has its own process, so a slow loop body
    costs no input; it ends when the iterator is closed or dropped. Its warnings come through `warnings`.
    """
    settings = {item.name: options.pop(item.name) for item in fields(Settings) if item.name in options}
    if unknown := options.keys() - {item.name for item in fields(Plan)} | options.keys() & {"settings", "pieces"}:
        raise InputError(f"listen has no option {min(unknown)!r}")
    return _blocks(Plan(device, settings=settings, pieces=True, **options))


def _blocks(plan: Plan) -> Iterator[Block]:
    snapshot = Snapshot(0.0, ())
    failures: list[str] = []

    def take_notices() -> None:
        for notice in session.poll().notices:
            if notice.level != "info":
                warnings.warn(notice.text, RuntimeWarning, stacklevel=3)
            if notice.level == "error":
                failures.append(notice.text)

    with Session(plan) as session:
        for item in session.pieces():
            take_notices()
            if item is None:
                continue
            piece, missed, rate = item
            snapshot = piece.snapshots[-1] if piece.snapshots else snapshot
            if len(piece.audio):
                yield Block(piece.audio, piece.ids, piece.start, rate, snapshot, piece.reference, piece.images, missed)
        take_notices()
    if session.error or failures:
        raise session.error or OutputError(failures[0])
