"""Score separated audio against references."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from rtbss.errors import InputError
from rtbss.io.audio import read_audio
from rtbss.offline.measures import FILTER_TAPS, bss_eval, si_sdr
from rtbss.text import by_number

MEASURES = ("sdr", "sir", "sar", "si_sdr", "si_sdr_gain")


@dataclass(frozen=True, eq=False)
class Signals:
    names: list[str]
    audio: np.ndarray  # (signals, samples) float64
    rate: int


@dataclass(frozen=True)
class Score:
    """One reference's figures in dB. All are None if no output was left for it."""

    reference: str
    output: str | None = None
    sdr: float | None = None
    sir: float | None = None
    sar: float | None = None
    si_sdr: float | None = None
    si_sdr_gain: float | None = None  # over the mixture's first microphone


def read_signals(path: Path) -> Signals:
    """A file's channels; a scene's images.wav; or the first channel of each source*.wav, or audio file, in a folder."""
    if (path / "images.wav").is_file():
        path = path / "images.wav"
    if path.is_dir():
        pattern = r"source\d+\.wav" if (path / "run.json").exists() else r"[^.].*\.(wav|flac)"
        files = [file for file in path.iterdir() if re.fullmatch(pattern, file.name, re.IGNORECASE)]
        files.sort(key=by_number)
        if not files:
            raise InputError(f"{path} holds no sources")
        parts = [read_audio(file) for file in files]
        if len({(len(audio), rate) for audio, rate in parts}) > 1:
            raise InputError(f"the files in {path} differ in length or in rate")
        signals = Signals([file.stem for file in files], np.array([a[:, 0] for a, _ in parts], float), parts[0][1])
    else:
        audio, rate = read_audio(path)
        signals = Signals([f"channel{n + 1}" for n in range(audio.shape[1])], np.array(audio.T, float, order="C"), rate)
    if not np.isfinite(signals.audio).all():
        raise InputError(f"{path} holds NaN or infinite samples")
    return signals


def _like(references: Signals, path: Path) -> Signals:
    signals = read_signals(path)
    found, wanted = (f"{s.audio.shape[1]} samples at {s.rate} Hz" for s in (signals, references))
    if found != wanted:
        raise InputError(f"{path} has {found}, but the references have {wanted}")
    return signals


def evaluate(truth: Path, results: list[Path], mix: Path | None = None) -> list[list[Score]]:
    """For each result, a score for each reference. The gain needs `mix`, which a scene's folder brings itself."""
    references = read_signals(truth)
    if references.audio.shape[1] < 2 * FILTER_TAPS:
        raise InputError(f"{truth} is too short to score: under {2 * FILTER_TAPS} samples")
    if silent := [name for name, signal in zip(references.names, references.audio, strict=True) if not signal.any()]:
        raise InputError(f"{silent[0]} of {truth} is silent, and cannot be a reference")
    if mix is None and (truth / "mix.wav").is_file():
        mix = truth / "mix.wav"
    before = None if mix is None else si_sdr(references.audio, _like(references, mix).audio[:1])[:, 0]
    return [score(references, _like(references, result), before) for result in results]


def score(references: Signals, outputs: Signals, before: np.ndarray | None = None) -> list[Score]:
    """Outputs go to references so that the sum of SI-SDRs is greatest. `before` is the mixture's SI-SDR for each."""
    plain, figures = si_sdr(references.audio, outputs.audio), bss_eval(references.audio, outputs.audio)
    scores = [Score(name) for name in references.names]
    for row, column in zip(*linear_sum_assignment(-plain), strict=True):
        if outputs.audio[column].any():
            sdr, sir, sar = figures[row, column].tolist()
            after = float(plain[row, column])
            gain = None if before is None else after - float(before[row])
            scores[row] = Score(references.names[row], outputs.names[column], sdr, sir, sar, after, gain)
    return scores


def means(scores: list[Score]) -> dict[str, float | None]:
    """None where a reference has no figure: a mean over the rest would flatter a result that lost a talker."""
    columns = {measure: [getattr(one, measure) for one in scores] for measure in MEASURES}
    return {measure: None if None in values else float(np.mean(values)) for measure, values in columns.items()}
