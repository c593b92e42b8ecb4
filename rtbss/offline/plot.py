"""The picture that --plot makes: spectrograms, masks, and whatever the method adds."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtbss.dsp.reader import Reader
from rtbss.dsp.stft import analyse, frame_size, hann
from rtbss.io.audio import open_audio
from rtbss.methods.runner.run import Run

COLUMNS = 1200  # at most, however long the recording
MOST_SOURCES = 12
RANGE = 70  # dB


def _spectrogram(audio: Reader) -> np.ndarray:
    """The first channel's power: (bins, columns), each column the mean over its stretch of time."""
    size = frame_size(0.032, audio.rate)
    edges = np.linspace(0, audio.length, 1 + int(np.clip(2 * audio.length // size, 1, COLUMNS))).astype(int)
    columns = []
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        samples = np.nan_to_num(audio.read(start, min(stop + size // 2, audio.length))[:, :1].T)
        samples = np.pad(samples, [(0, 0), (0, max(0, size - samples.shape[1]))])
        columns.append((np.abs(analyse(samples, hann(size), size // 2)[:, 0]) ** 2).mean(0))
    return np.array(columns).T * (4 / size) ** 2 + 1e-20


def plot_result(path: Path, folder: Path, ids: list[int], run: Run) -> None:
    """Draw the results that lie in `folder`: a row for each source, and one for the residual."""
    powers = {}
    for name in [*(f"source{id}" for id in ids), "residual"]:
        with open_audio(folder / f"{name}.wav") as audio:
            powers[name] = _spectrogram(audio)
    total = sum(powers.values())
    shown = list(powers)[:-1][:MOST_SOURCES] + ["residual"]  # noqa: RUF005
    extras = run.method.plot if run.result else None
    heights = [1.9 * len(shown) + 0.5] + ([6.0] if extras else [])
    figure = Figure(figsize=(13, sum(heights)), dpi=100, layout="constrained")
    parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    rows = parts[0].subplots(len(shown), 2, sharex=True, sharey=True, squeeze=False)
    top = 10 * np.log10(np.max(total))
    frame = {"origin": "lower", "aspect": "auto", "extent": (0, run.length / run.rate, 0, run.rate / 2000)}
    for (left, right), name in zip(rows, shown, strict=True):
        level = left.imshow(10 * np.log10(powers[name]), vmin=top - RANGE, vmax=top, cmap="magma", **frame)
        mask = right.imshow(powers[name] / total, vmin=0, vmax=1, cmap="viridis", **frame)
        left.set(title=name, ylabel="kHz")
        right.set(title=f"mask of {name}")
    for axes in rows[-1]:
        axes.set_xlabel("seconds")
    parts[0].colorbar(level, ax=rows[:, 0], label="dB full scale", aspect=15 * len(shown))
    parts[0].colorbar(mask, ax=rows[:, 1], label="share of the power", aspect=15 * len(shown))
    if extras:
        extras(parts[1], run.result)
    figure.savefig(path)
