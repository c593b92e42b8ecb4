"""Masks from clustering the observation vectors, whatever their length (Chien, Sawada and Makino, III-B and III-C)."""

from typing import Annotated, Literal

import numpy as np

from rtbss.inference.cacgmm import Cacgmm
from rtbss.inference.line_mixture import AnechoicMixture, LineMixture
from rtbss.methods.common.counting import known_or_counted
from rtbss.methods.common.masks import Mask, masked, principal, put_in_order, random_masks, use_context
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_array, check_range, no_progress, rounds
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.common.tdoas import find_tdoas
from rtbss.results import Separation
from rtbss.settings import Settings

Model = Annotated[
    Literal["full-rank", "line", "anechoic"],
    "A class in a bin: a spatial covariance; a line; or a line from one delay and gain for all bins",
]
Alignment = Annotated[Literal["local", "global"], "Align bins to a centroid only, or then to their neighbours too"]
Context = Annotated[int, "Full-rank rounds after alignment, with class weights from each point's frame and neighbours"]


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: Iterations = 30,
    frame_ms: FrameMs = 192,
    model: Model = "full-rank",
    mask: Mask = "soft",
    alignment: Alignment = "local",
    context: Context = 5,
) -> Separation:
    check_array(audio, "clustering")
    check_range("iterations", iterations, 1, 10_000)
    check_range("context", context, 0, 1000)
    count, notes = known_or_counted(audio, rate, sources, mics, max_sources)
    spectra = Spectra.of(audio, rate, frame_ms, flatten=True)
    masks = random_masks(spectra, count, seed)
    mixture: Cacgmm | LineMixture
    if model == "anechoic":
        mixture = AnechoicMixture(spectra.tiles, masks, spectra.frequencies, find_tdoas(audio, rate, count, seed))
    else:
        mixture = (LineMixture if model == "line" else Cacgmm)(principal(spectra.tiles, count), masks)
    for some in rounds(iterations, progress):
        mixture.fit_bins(some)
    if model != "anechoic":
        put_in_order(masks, spectra, local=alignment == "local")
    if model == "full-rank" and context:
        use_context(mixture.tiles, masks, spectra, context)
    return masked(spectra, masks, mask, images, notes=notes)
