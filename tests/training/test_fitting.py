import numpy as np
import pytest

from rtbss.offline.scenes.draw import draw_scene
from rtbss.speech.network import FOLDER, load_network
from tests.support.scenes import PUCK
from tests.support.speech import speech

torch = pytest.importorskip("torch")


def test_training_goes_on_from_a_checkpoint_as_if_it_had_not_stopped(tmp_path):
    from training.network import fit

    def trained(file, stop=None):
        torch.manual_seed(0)
        model, calls = torch.nn.Linear(16, 16), iter(range(stop or 999))

        def loss(rng):
            next(calls)
            x = torch.from_numpy(rng.normal(size=(32, 16))).float()
            return (model(x) - x).square().mean()

        fit(model, loss, 260, file, 0, rate=0.03)
        return model.weight.detach().numpy()

    with pytest.raises(StopIteration):
        trained(tmp_path / "stopped.npz", stop=230)
    whole = trained(tmp_path / "whole.npz")
    np.testing.assert_array_equal(trained(tmp_path / "stopped.npz", stop=60), whole)
    assert np.abs(whole - np.eye(16)).max() < 0.05


def test_the_records_of_a_scene_say_what_the_linear_filters_gain():
    from training.talker import FEATURES, listen

    scene = draw_scene("cross", [speech(0), speech(1)], PUCK, seconds=8, rt60=0.2, snr=30, seed=1)
    records = listen(scene, FOLDER / "talker.npz", np.random.default_rng(0))
    for record in sorted(records, key=lambda record: record[:, FEATURES + 3].sum(dtype=float))[-2:]:
        y, s, cosine = record[200:, FEATURES + np.array([0, 3, 6])].astype(float).swapaxes(0, 1)
        assert 10 * np.log10((s * s).sum() / (y * y + s * s - 2 * y * s * cosine).sum()) > 4


def test_saved_weights_can_be_trained_further():
    from training.network import load
    from training.talker import TalkerNetwork

    shipped, model = load(FOLDER / "talker.npz"), TalkerNetwork()
    model.adopt(shipped)
    for name, weights in model.arrays().items():
        np.testing.assert_allclose(weights.detach(), shipped[name], atol=1e-6)


def test_two_short_rounds_give_weights_that_the_engine_runs(tmp_path):
    from training import rounds
    from training.material import Material

    noise = np.random.default_rng(0).standard_normal(48000, np.float32)
    clips = {f"speakers {n}": speech(n).astype(np.float32) for n in range(3)}
    np.savez(tmp_path / "material.npz", **clips, **{f"{group} 0": noise for group in ("sounds", "samples", "tunes")})
    rounds.train(Material(tmp_path, tmp_path), tmp_path, tmp_path, 0, [(2, 2), (1, 2)])
    first, last = np.load(tmp_path / "weights1.npz"), np.load(tmp_path / "talker.npz")
    assert len(list(tmp_path.glob("records*/*.npz"))) == 3
    assert 0 < np.abs(last["entry"] - first["entry"]).max() < 0.01  # the second round went on from the first
    assert load_network(tmp_path / "talker.npz").first.shape == load_network(FOLDER / "talker.npz").first.shape
