"""Whole-file dominance masks by clustering: a result in themselves, and the start of other methods."""

from typing import Annotated, Any, Literal

import numpy as np

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.cacgmm import Cacgmm
from rtbss.inference.permutation import align, reorder
from rtbss.inference.whitening import whiten
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation

Mask = Annotated[Literal["soft", "binary"], "Share each point by the posteriors, or give it to the likeliest source"]
_NEIGHBOURHOOD_HERTZ = 25


def random_masks(spectra: Spectra, classes: int, seed: int) -> np.ndarray:
    """(tiles, frames, classes, LANES), summing to 1 over the classes. All bins get the same draw."""
    draw = np.random.default_rng(seed).dirichlet(np.ones(classes), spectra.frames).astype(np.float32)
    return np.broadcast_to(draw[:, :, None], (len(spectra.tiles), spectra.frames, classes, LANES)).copy()


def principal(tiles: np.ndarray, sources: int) -> np.ndarray:
    """As many whitened components as there are sources. With more, classes form on noise and reverberation."""
    return whiten(tiles, max(sources, 2))[0]


def put_in_order(masks: np.ndarray, spectra: Spectra, *, local: bool = True) -> None:
    reorder(masks, align(masks, spectra.frequencies, local=local), axis=2)


def use_context(tiles: np.ndarray, masks: np.ndarray, spectra: Spectra, rounds: int) -> None:
    """Improve aligned `masks` in place: with class weights shared by each frame, then by each point's neighbours."""
    mixture = Cacgmm(tiles, masks)
    for _ in range(rounds):
        mixture.fit_frames()
    put_in_order(masks, spectra)
    mixture = Cacgmm(tiles, masks)
    for _ in range(rounds):
        mixture.fit_points(_NEIGHBOURHOOD_HERTZ / spectra.frequencies[1])


def cluster(spectra: Spectra, sources: int, *, seed: int = 0) -> np.ndarray:
    """Each source's share of each point, in one order at all frequencies: (tiles, frames, sources, LANES)."""
    tiles, masks = principal(spectra.tiles, sources), random_masks(spectra, sources, seed)
    Cacgmm(tiles, masks).fit_bins(20)
    put_in_order(masks, spectra)
    use_context(tiles, masks, spectra, 5)
    return masks


def masked(spectra: Spectra, masks: np.ndarray, mask: Mask, images: bool, **fields: Any) -> Separation:
    """Equation 5 of Chien et al. A binary mask gives each point to its likeliest class: equation 4."""

    def apply(masks: np.ndarray, tiles: np.ndarray, estimates: np.ndarray) -> None:
        if mask == "binary":
            masks = masks.argmax(2)[:, :, None] == np.arange(masks.shape[2])[:, None]
        np.multiply(masks[:, :, :, None, None], tiles[:, :, None, : estimates.shape[3]], out=estimates)

    estimates = zeros(*masks.shape[:3], spectra.microphones if images else 1, 2, LANES)
    over_tiles(apply, (masks, spectra.tiles, estimates))
    return spectra.separation(estimates, images=images, **fields)
