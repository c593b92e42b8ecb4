import numpy as np
import pytest

from rtbss.offline.scenes.draw import draw_scene
from rtbss.speech.network import FOLDER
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


def test_the_records_of_a_scene_say_what_the_linear_filters_gain(tmp_path):
    from training.talker import FEATURES, listen

    scene = draw_scene("cross", [speech(0), speech(1)], PUCK, seconds=8, rt60=0.2, snr=30, seed=1)
    np.savez(tmp_path / "0.npz", mix=scene.mix, references=scene.references, mics=PUCK, positions=scene.positions)
    records = listen(tmp_path / "0.npz", FOLDER / "talker.npz", np.random.default_rng(0))
    for record in sorted(records, key=lambda record: record[:, FEATURES + 2].sum(dtype=float))[-2:]:
        y, _, s, _, cosine, _ = record[200:, FEATURES : FEATURES + 6].astype(float).swapaxes(0, 1)
        assert 10 * np.log10((s * s).sum() / (y * y + s * s - 2 * y * s * cosine).sum()) > 5
