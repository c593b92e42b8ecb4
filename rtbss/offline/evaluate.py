"""Score separated audio against references."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from rtbss.dsp.reader import Reader, side_by_side
from rtbss.errors import InputError
from rtbss.io.audio import SUFFIXES
from rtbss.io.scenes import scenes_in
from rtbss.limits import MAX_REFERENCES, check_rate
from rtbss.offline.compared import Signals, open_references, open_signals
from rtbss.offline.measures import FILTER_TAPS, diarisation_error, sdr_figures
from rtbss.offline.perceptual import check_installed, pesq_and_stoi
from rtbss.results import Separation

if TYPE_CHECKING:
    from rtbss.offline.scenes.scene import Scene

MEASURES = ("sdr", "sir", "sar", "si_sdr", "si_sdr_gain")
PERCEPTUAL = ("pesq", "pesq_gain", "stoi", "stoi_gain")
Audio = str | PathLike[str] | np.ndarray  # a file or a folder; or (samples, signals)


@dataclass(frozen=True)
class Score:
    """One reference's figures, the first five in dB. A gain is over the mixture's first microphone."""

    reference: str
    output: str | None = None  # None if no output was left for it
    sdr: float | None = None
    sir: float | None = None
    sar: float | None = None
    si_sdr: float | None = None
    si_sdr_gain: float | None = None
    pesq: float | None = None
    pesq_gain: float | None = None
    stoi: float | None = None
    stoi_gain: float | None = None


@dataclass(frozen=True)
class Evaluation:
    """The figures of one result: for a scene, or for a folder of them."""

    sources: tuple[Score, ...]  # a score for each reference
    outputs: int  # that are not silent
    mean: dict[str, float | None]  # of each of a Score's figures, `der` in percent, and `count_right` from 0 to 1
    scenes: dict[str, Evaluation] | None = None  # by name; each has the same weight in `mean`

    @property
    def missed(self) -> int:
        return sum(score.output is None for score in self.sources)


def evaluate(
    references: Audio | Scene,
    result: Audio | Separation,
    *,
    mix: Audio | None = None,
    rate: int | None = None,
    perceptual: bool = False,
    progress: Callable[[float], None] = lambda done: None,
) -> Evaluation:
    """What `rtbss evaluate` does, for one `result`. Arrays need their `rate`, unless the `references` have one.

    Gains need the `mix`, which a scene brings itself. `perceptual` adds PESQ and STOI.
    """
    if perceptual:
        check_installed()
    if rate is not None:
        check_rate(rate)
    if not (isinstance(references, str | PathLike) and (scenes := scenes_in(Path(references)))):
        return _evaluate_one(references, result, mix, rate, perceptual, stand_in=False)
    if mix is not None or not isinstance(result, str | PathLike):
        raise InputError(
            f"{references} is a folder of scenes: the result must be a folder too, and no mixture is given"
        )
    rows = {}
    for scene, own in {scene: _result_for(scene, Path(result)) for scene in scenes}.items():
        rows[scene.name] = _evaluate_one(scene, own, None, None, perceptual, stand_in=True)
        progress(len(rows) / len(scenes))
    each = list(rows.values())
    mean = {name: _mean(row.mean[name] for row in each if row.mean[name] is not None) for name in each[0].mean}
    return Evaluation(
        tuple(score for row in each for score in row.sources), sum(row.outputs for row in each), mean, rows
    )


def _result_for(scene: Path, results: Path) -> Path:
    for suffix in "", *SUFFIXES:
        if (path := results / f"{scene.name}{suffix}").exists():
            return path
    raise InputError(
        f"{results / scene.name} does not exist; each scene needs a result of its name, a folder or a file"
    )


def _evaluate_one(truth: Any, result: Any, mix: Any, rate: int | None, perceptual: bool, stand_in: bool) -> Evaluation:
    """With `stand_in`, the first microphone is scored in place of a missing output."""
    with ExitStack() as files:
        references, own_mix = open_references(truth, rate, files)
        _check(references)
        rate = rate or (references.audio.rate if references.audio else 1)
        outputs, mix = open_signals(result, rate, files, "the result"), own_mix if mix is None else mix
        microphone = None if mix is None else open_signals(mix, rate, files, "the mixture").select((0,))
        if stand_in and not microphone:
            raise InputError(f"{truth} has no mix.wav")
        outputs = outputs.select(tuple(np.flatnonzero(outputs.energies).tolist()))
        scores = _scores(references, outputs, microphone, perceptual, stand_in) if references.audio else ()
    names = MEASURES + PERCEPTUAL if perceptual else MEASURES
    # A mean over the rest would flatter a result that lost a talker.
    lost = not stand_in and any(score.output is None for score in scores)
    columns = {name: [value for score in scores if (value := getattr(score, name)) is not None] for name in names}
    mean = {name: None if lost else _mean(values) for name, values in columns.items()}
    known = references.turns is not None and outputs.turns is not None
    mean["der"] = _number(diarisation_error(references.turns or [], outputs.turns or [])[0]) if known else None
    return Evaluation(scores, len(outputs.names), mean | {"count_right": float(len(outputs.names) == len(scores))})


def _check(references: Signals) -> None:
    if len(references.names) > MAX_REFERENCES:
        raise InputError(f"{references.origin} has {len(references.names)} references; the limit is {MAX_REFERENCES}")
    if references.audio and references.audio.length < 2 * FILTER_TAPS:
        raise InputError(f"{references.origin} is too short to score: under {2 * FILTER_TAPS} samples")
    if not references.energies.all():
        name = references.names[references.energies.argmin()]
        raise InputError(f"{name} of {references.origin} is silent, and cannot be a reference")


def _together(references: Signals, *others: Signals | None) -> tuple[Reader, np.ndarray]:
    """All their channels, and the energy of each."""
    parts = [(one, one.audio) for one in (references, *others) if one and one.audio and one.names]
    forms = [f"{audio.length} samples at {audio.rate} Hz" for _, audio in parts]
    for (one, _), form in zip(parts, forms, strict=True):
        if form != forms[0]:
            raise InputError(f"{one.origin} has {form}, but the references have {forms[0]}")
    return side_by_side([audio for _, audio in parts]), np.concatenate([one.energies for one, _ in parts])


def _scores(
    references: Signals, outputs: Signals, microphone: Signals | None, perceptual: bool, stand_in: bool
) -> tuple[Score, ...]:
    """Outputs go to references so that the sum of SI-SDRs is greatest."""
    audio, energies = _together(references, outputs, microphone)
    count, found = len(references.names), len(outputs.names)
    figures = sdr_figures(audio, energies, count)  # the outputs' columns, and then the microphone's
    matches = dict(zip(*linear_sum_assignment(figures[:, :found, 3], maximize=True), strict=True))

    def measured(row: int, column: int) -> np.ndarray:
        heard = pesq_and_stoi(audio.select((row,)), audio.select((count + column,))) if perceptual else (np.nan,) * 2
        return np.r_[figures[row, column], heard]

    scores = []
    for row, name in enumerate(references.names):
        score = Score(name, outputs.names[matches[row]] if row in matches else None)
        if score.output or stand_in:
            before = measured(row, found) if microphone else np.full(6, np.nan)
            after = measured(row, matches[row]) if score.output else before
            values = dict(zip(("sdr", "sir", "sar", "si_sdr", "pesq", "stoi"), after, strict=True))
            if stand_in and count == 1:  # nothing interferes, and an SIR at its ceiling would swamp the folder's mean
                values["sir"] = np.nan
            values |= dict(zip(("si_sdr_gain", "pesq_gain", "stoi_gain"), (after - before)[3:], strict=True))
            score = replace(score, **{measure: _number(value) for measure, value in values.items()})  # type: ignore[arg-type]
        scores.append(score)
    return tuple(scores)


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _mean(values: Iterable[Any]) -> float | None:
    return float(np.mean(listed)) if (listed := list(values)) else None
