"""Natural-gradient descent of a contrast (equation 11 of Chien et al.), for white data and unit demixing rows."""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

# The demixer W to the contrast D and (dD/dW) W^T.
Contrast = Callable[[np.ndarray], tuple[float, np.ndarray]]

_FIRST_RATE = 0.2
_LONGEST_STEP = 0.5


def on_unit_rows(contrast: Contrast, demixer: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The demixer with its rows scaled to length 1, the contrast there, and the gradient through that scaling."""
    demixer = demixer / np.linalg.norm(demixer, axis=1, keepdims=True)
    value, gradient = contrast(demixer)
    return demixer, value, gradient - np.diag(gradient)[:, None] * (demixer @ demixer.T)


def descend(
    contrast: Contrast, demixer: np.ndarray, *, scaled: bool, tolerance: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the demixer and the contrast after each trial step, until steps are shorter than `tolerance`.

    The scaled form divides the gradient by its mean absolute row sum, so that the rate means the same for any
    contrast. A step that raises the contrast is refused and the rate is cut; any other raises the rate.
    """
    demixer, value, gradient = on_unit_rows(contrast, demixer)
    rate, refused = _FIRST_RATE, False
    while size := np.abs(gradient).sum() / len(demixer):
        step = min(rate if scaled else rate * size, _LONGEST_STEP)
        if refused and step < tolerance:
            return
        trial = on_unit_rows(contrast, demixer - step / size * gradient @ demixer)
        if trial[1] < value:
            demixer, value, gradient = trial
            rate *= 1.5
        else:
            rate, refused = 0.3 * (step if scaled else step / size), True
        yield demixer, value


def search_rotations(contrast: Callable[[np.ndarray, np.ndarray], float], white: np.ndarray) -> np.ndarray:
    """A start for the descent: turn each pair of signals to the best of a few angles, ever more finely.

    Two sources mixed half and half are a saddle of every contrast, which a gradient leaves very slowly.
    `contrast` takes a 2 x 2 demixer and two white signals.
    """
    demixer = np.eye(len(white))
    whole, fine = np.arange(8) * np.pi / 16, np.array([0, -1, 1]) * np.pi / 16
    for angles in (whole, whole, fine / 2, whole, fine / 4, fine / 8):
        turns = [np.array([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]]) for a in angles]
        for pair in map(list, combinations(range(len(white)), 2)):
            signals = demixer[pair].astype(white.dtype) @ white
            demixer[pair] = turns[np.argmin([contrast(turn, signals) for turn in turns])] @ demixer[pair]
    return demixer
