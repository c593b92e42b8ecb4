"""The networks as they ship, in numba, against plain NumPy and against the form that was trained."""

import numpy as np
import pytest
from scipy.special import expit

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.views import reals
from rtbss.dsp.tiles import zeros
from rtbss.speech.network import FOLDER, advance, load_network


@kernel
def step(network, features, state, logits, odds):
    advance(network, features, state, reals(logits), odds)


def streamed(name):
    """Random features (frames, features, bands), and the logits of the bands and of the frames."""
    network = load_network(FOLDER / f"{name}.npz")
    rows = network.first.shape[1]
    features = np.random.default_rng(0).normal(size=(40, rows - len(network.context), 64)).astype(np.float32)
    inputs, state = zeros(rows, 4, 16), zeros(2, network.hidden // 16, 16)
    logits, odds = zeros(40, len(network.last), 4, 16), zeros(40, len(network.frame))
    for t, frame in enumerate(features):
        inputs[: len(frame)] = frame.reshape(-1, 4, 16)
        step(network, inputs, state, logits[t], odds[t])
    return features, logits.reshape(40, -1, 64), odds


def assert_close(found, expected):
    """The large layers keep 8 bits of each weight."""
    assert np.abs(expit(found) - expit(expected)).max() < 0.05
    assert np.std(found - np.maximum(expected, -30)) < 0.02 * np.std(expected)


@pytest.mark.parametrize("name", ["presence", "talker"])
def test_against_numpy(name):
    features, logits, odds = streamed(name)
    w = {key: value.astype(float) for key, value in np.load(FOLDER / f"{name}.npz").items()}

    def layer(key, x):
        return ((w[key] @ x).T + w[f"{key}_bias"].T).T

    state, bands, frames = np.zeros(w["recurrent"].shape[1]), [], []
    for frame in features:
        new = layer("gates", layer("entry", frame.ravel()[: w["entry"].shape[1]]).clip(0)).reshape(3, -1)
        old = layer("recurrent", state).reshape(3, -1)
        reset, kept = expit(new[:2] + old[:2])
        state = kept * state + (1 - kept) * np.tanh(new[2] + reset * old[2])
        first = layer("first", np.vstack([frame, layer("context", state).reshape(-1, 64)])).clip(0)
        bands.append(layer("last", layer("second", first).clip(0)))
        frames.append(layer("frame", state))
    assert_close(logits, np.array(bands))
    assert_close(odds, np.array(frames))


@pytest.mark.parametrize("name", ["presence", "talker"])
def test_against_the_trained_form(name):
    torch = pytest.importorskip("torch")
    from training import presence, talker

    model, stored = (
        {"presence": presence.untrained, "talker": talker.TalkerNetwork}[name](),
        np.load(FOLDER / f"{name}.npz"),
    )
    features, logits, odds = streamed(name)
    with torch.no_grad():
        for key, parameter in model.arrays().items():
            parameter.copy_(torch.from_numpy(stored[key]))
        bands, frames = model.eval()(torch.from_numpy(features[:, None]))
    assert_close(logits, bands[:, 0].transpose(1, 2).numpy())
    assert_close(odds, frames[:, 0].numpy())


def test_the_weights_are_under_two_megabytes():
    assert 0 < sum(file.stat().st_size for file in FOLDER.glob("*.npz")) < 2e6
