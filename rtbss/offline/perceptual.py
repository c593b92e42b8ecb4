"""PESQ and STOI, by the libraries of the `perceptual` extra."""

import warnings
from contextlib import suppress
from importlib.util import find_spec

import numpy as np

from rtbss.dsp.reader import Reader, resampled, spans
from rtbss.errors import InputError

_EXCERPT_SECONDS = 15  # PESQ's code has room for 50 utterances, and crashes on more; in this time there cannot be
_FAINT = 0.01  # of the energy of a talker's loudest excerpt: in one under this, they do not speak
_WORST_PESQ = 1.0


def check_installed() -> None:
    if not (find_spec("pesq") and find_spec("pystoi")):
        raise InputError("PESQ and STOI need their libraries: pip install 'rtbss[perceptual]'")


def pesq_and_stoi(reference: Reader, output: Reader) -> tuple[float, float]:
    """Means over the excerpts in which the talker speaks; NaN if a library finds speech in none. One channel each.

    PESQ is wide-band, but narrow-band for audio under 16 kHz.
    """
    from pesq import PesqError, pesq
    from pystoi import stoi

    rate, band = (16000, "wb") if reference.rate >= 16000 else (8000, "nb")
    excerpts = spans(reference.length, _EXCERPT_SECONDS * reference.rate, 0)[1]
    energies = np.array([np.square(reference.read(*span), dtype=float).sum() for span in excerpts])
    qualities, intelligibilities = [], []
    for span, energy in zip(excerpts, energies, strict=True):
        if energy < _FAINT * energies.max():
            continue
        # At one level, because both libraries add small constants.
        pair = np.hstack([reference.read(*span), output.read(*span)])
        pair /= np.maximum(np.abs(pair).max(0), 1e-30)
        with suppress(PesqError):
            clean, heard = resampled(Reader.of(pair, reference.rate), rate).whole().T
            qualities.append(pesq(rate, clean, heard, band) if heard.any() else _WORST_PESQ)
        with warnings.catch_warnings(action="error"), suppress(RuntimeWarning):  # its way to say "too little speech"
            intelligibilities.append(stoi(*pair.T.astype(float), reference.rate))
    return _mean(qualities), _mean(intelligibilities)


def _mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else np.nan
