"""Instantaneous ICA by descending a Parzen contrast: all that `nlr-ica` and `convex-ica` have in common."""

from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np

from rtbss.errors import InputError
from rtbss.inference.natural_gradient import descend, search_rotations
from rtbss.methods.common.instantaneous import mixing_notes
from rtbss.methods.common.options import Progress, check_array, check_range
from rtbss.results import Separation

Iterations = Annotated[int, "The most steps of descent"]
Bandwidth = Annotated[float, "Width of the Parzen window, in standard deviations, for samples near zero"]
Gradient = Annotated[Literal["scaled", "plain"], "Form of the natural gradient"]

_SEARCH_SAMPLES = 8000
_MOST_SAMPLES = 2**18  # more add nothing that can be heard: the error is already near -70 dB
_SEARCH_BANDWIDTH = 0.08
_EMPTY = 1e-8  # a direction with this share of the strongest one's power holds only rounding


def _draw(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= count else rows[np.sort(random.choice(len(rows), count, replace=False))]


def separate_by_contrast(
    method: str,
    contrast: Callable[[np.ndarray, np.ndarray, float], tuple[float, np.ndarray]],
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None,
    max_sources: int,
    images: bool,
    seed: int,
    progress: Progress,
    iterations: int,
    bandwidth: float,
    gradient: str,
) -> Separation:
    """Whiten, search, descend, and scale back. `contrast` takes the demixer, white data and the bandwidth."""
    check_array(audio, method, sources)
    check_range("iterations", iterations, 1, 10_000)
    check_range("bandwidth", bandwidth, 0.01, 0.5)
    random = np.random.default_rng(seed)
    x = audio[_draw(np.flatnonzero(audio.any(1)), _MOST_SAMPLES, random)].astype(float)
    x -= x.sum(0) / max(len(x), 1)
    powers, directions = np.linalg.eigh(x.T @ x / max(len(x), 1))
    rank = int((powers > _EMPTY * powers[-1]).sum())
    if sources is not None and 0 < rank < sources:
        raise InputError(f"{method} cannot take {sources} sources from channels that hold only {rank} distinct signals")
    count = min(sources or max_sources, rank)
    kept = slice(None, -count - 1, -1)
    whitener = (directions[:, kept] / np.sqrt(powers[kept])).T
    white = (whitener @ x.T).astype(np.float32)

    demixer, history = np.eye(count), []
    if count > 1:
        few = np.ascontiguousarray(_draw(white.T, _SEARCH_SAMPLES, random).T)
        demixer = search_rotations(lambda turn, pair: contrast(turn, pair, _SEARCH_BANDWIDTH)[0], few)
        steps = descend(lambda w: contrast(w, white, bandwidth), demixer, scaled=gradient == "scaled", tolerance=1e-4)
        for demixer, value in islice(steps, iterations):  # noqa: B007
            history.append(value)
            progress(len(history) / iterations)

    mixing = np.linalg.pinv(demixer @ whitener)
    order = np.argsort(-np.linalg.norm(mixing, axis=0))
    mixing, demixer = mixing[:, order], (demixer @ whitener)[order]
    signals = audio @ demixer.T.astype(np.float32)
    gains = mixing.T.astype(np.float32)
    notes = mixing_notes(method, audio, rate, mixing, images)
    if sources is None and count:
        notes += (f"{method} took one source for each distinct signal in the channels, {count}; --sources sets fewer",)
    progress(1.0)
    extras = {"mixing": mixing, "demixing": demixer, "contrast": np.array(history)}
    return Separation(signals * gains[:, 0], signals[:, :, None] * gains if images else None, (), notes, extras)


def plot(figure: Any, separation: Separation) -> None:
    """The learning curve."""
    axes = figure.subplots()
    axes.plot(separation.extras["contrast"])
    axes.set(xlabel="step", ylabel="contrast")
