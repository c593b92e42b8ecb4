"""What the ICA methods share: reduction to as many channels as sources, and the way back to the microphones."""

from collections.abc import Callable

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.simd.views import complexes
from rtbss.dsp.threads import WIDE, in_parallel, over_tiles, slices
from rtbss.dsp.tiles import zeros
from rtbss.errors import InputError
from rtbss.inference.permutation import align, reorder
from rtbss.inference.whitening import by_bin, by_tile, channel_powers, transform, whiten
from rtbss.methods.common.counting import known_or_counted
from rtbss.methods.common.options import check_array
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation


def determined_count(
    audio: np.ndarray, rate: float, method: str, sources: int | None, mics: np.ndarray | None, max_sources: int
) -> tuple[int, tuple[str, ...]]:
    """As `known_or_counted`, for a method that can take no more sources than microphones."""
    check_array(audio, method, sources)
    return known_or_counted(audio, rate, sources, mics, min(max_sources, audio.shape[1]))


def identities(tiles: int, size: int) -> np.ndarray:
    """Complex (tiles, size, size, 2, LANES)."""
    matrices = zeros(tiles, size, size, 2, LANES)
    matrices[:, range(size), range(size), 0] = 1
    return matrices


@kernel
def _scale(outputs: np.ndarray, columns: np.ndarray, images: np.ndarray) -> None:
    y, a, image = complexes(outputs), complexes(columns), complexes(images)
    for tile in range(y.shape[0]):
        for t in range(y.shape[1]):
            for n in range(y.shape[2]):
                for m in range(image.shape[3]):
                    image[tile, t, n, m] = a[tile, n, m] * y[tile, t, n]


def power_ratios(outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Equation 9 of Chien et al., for the arguments of `scaled`: (tiles, frames, N, LANES)."""

    def share(ratios: np.ndarray, columns: np.ndarray) -> None:
        ratios *= np.square(columns).sum((2, 3))[:, None]
        ratios += 1e-20
        ratios /= ratios.sum(2, keepdims=True)

    ratios = channel_powers(outputs)
    over_tiles(share, (ratios, columns), least=WIDE)
    return ratios


def scaled(
    spectra: Spectra, outputs: np.ndarray, columns: np.ndarray, images: bool, notes: tuple[str, ...]
) -> Separation:
    """Each of `outputs` (tiles, frames, N) times its mixing column in `columns` (tiles, N, M)."""
    estimates = zeros(*outputs.shape[:3], spectra.microphones if images else 1, 2, LANES)
    over_tiles(_scale, (outputs, columns, estimates))
    return spectra.separation(estimates, images=images, notes=notes)


def bin_wise_ica(
    spectra: Spectra,
    sources: int,
    learn: Callable[[np.ndarray, np.ndarray], None],
    images: bool,
    notes: tuple[str, ...],
) -> Separation:
    """Let `learn(white, demixers)` separate each bin by itself; then undo its scales and its order."""
    white, colour = whiten(spectra.tiles, sources)
    demixers = identities(len(white), sources)
    learn(white, demixers)
    if not np.isfinite(demixers).all():
        raise InputError("the learning diverged; lower --step")
    # With the principal components in between, this is the pseudo-inverse of the whole demixing matrix.
    inverses = np.concatenate(
        in_parallel(lambda part: np.linalg.pinv(by_bin(demixers[part])), slices(len(white), WIDE))
    )
    columns = by_tile((by_bin(colour) @ inverses).swapaxes(1, 2))
    outputs = transform(white, demixers)
    orders = align(power_ratios(outputs, columns), spectra.frequencies)
    reorder(outputs, orders, axis=2)
    reorder(columns, orders, axis=1)
    return scaled(spectra, outputs, columns, images, notes)
