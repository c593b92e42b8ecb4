import numpy as np
import pytest

from rtbss.dsp.tiles import from_tiles, to_tiles
from rtbss.inference.permutation import align, reorder

BINS, FRAMES = 257, 200
HERTZ = np.linspace(0, 8000, BINS)


def shuffled(classes, drift=0.0):
    """Dominance (frames, classes, bins) with each bin's order drawn afresh, and the source of each class."""
    random = np.random.default_rng(classes)
    low, high = random.normal(size=(2, FRAMES, classes, 1))
    angle = drift * HERTZ / 8000
    loudness = np.exp(2 * (low * np.cos(angle) + high * np.sin(angle)) + random.normal(size=(FRAMES, classes, BINS)))
    sources = random.permuted(np.tile(np.arange(classes), (BINS, 1)), axis=1)
    return np.take_along_axis(loudness / loudness.sum(1, keepdims=True), sources.T[None], 1), sources


@pytest.mark.parametrize(("classes", "drift"), [(1, 0), (2, 0), (3, 0), (6, 0), (3, np.pi / 2)])
def test_every_bin_gets_one_order_even_if_bass_and_treble_share_nothing(classes, drift):
    dominance, sources = shuffled(classes, drift)
    found = np.take_along_axis(sources, align(to_tiles(dominance), HERTZ), 1)
    assert (found == found[0]).all()


def test_reorder_moves_the_named_classes_and_no_others():
    values = np.random.default_rng(0).random((5, 4, 2, BINS)).astype(np.float32)
    orders, tiles = shuffled(3)[1], to_tiles(values)
    reorder(tiles, orders, axis=2)
    values[:, :3] = np.take_along_axis(values[:, :3], orders.T[None, :, None], 1)
    np.testing.assert_array_equal(from_tiles(tiles, BINS), values)
