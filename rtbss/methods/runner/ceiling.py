"""Keep every output within 6 dB of the input's peak.

Where mixing vectors nearly coincide, an exact filter can answer a transient with two large outputs that cancel each
other. No source is that loud, so the excess is turned down, and ends in the residual.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from rtbss.results import Piece

_HEADROOM = 1.99  # just under 6 dB
_RAMP_SECONDS = 0.01


def under_ceiling(piece: Piece, peak: float, rate: int) -> Piece:
    images, ceiling = piece.audio[:, :, None] if piece.images is None else piece.images, _HEADROOM * peak
    if max(images.max(initial=0), -images.min(initial=0)) <= ceiling or not np.isfinite(images).all():
        return piece
    size = 2 * round(_RAMP_SECONDS * rate / 2) + 1
    allowed = ceiling / np.maximum(np.abs(images).max(2), ceiling, dtype=float)
    gains = np.minimum(uniform_filter1d(minimum_filter1d(allowed, size, axis=0), size, axis=0), allowed)
    images = (images * gains[:, :, None]).astype(np.float32)
    return replace(piece, audio=images[:, :, 0], images=None if piece.images is None else images)
