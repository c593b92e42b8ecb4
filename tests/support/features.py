"""How far a separated talker's MFCCs are from the true ones."""

import numpy as np

from rtbss.recognition.export import COEFFICIENTS
from rtbss.recognition.mel import MelBank
from rtbss.recognition.uncertainty import Posterior, bands_of

RANGE_DB = 40


def feature_errors(truth, microphone, rate, result, output, propagation="taylor"):
    """While the talker sounds: the RMS error of the MFCCs in dB, and the share of them within the stated interval."""
    bank = MelBank(rate)
    true = bands_of(bank, truth)
    sounding = true.levels > np.percentile(true.levels, 95) - RANGE_DB
    bands = bands_of(bank, result.sources[:, output], microphone, Posterior.among(result.extras, output), propagation)
    stated = bands[sounding].cepstra(0, COEFFICIENTS)
    errors = stated.mean - true[sounding].cepstra(0, COEFFICIENTS).mean
    within = errors**2 < 1.96**2 * np.einsum("tkk->tk", stated.covariance)
    return 10 / np.log(10) * np.sqrt(np.mean(errors**2)), within.mean()
