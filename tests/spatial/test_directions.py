import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtbss.spatial.arrays import PRESETS
from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator


def delays_from(mics, azimuth, elevation):
    a, e = np.radians([azimuth, elevation])
    return -(mics - mics.mean(0)) @ [np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)] / SPEED_OF_SOUND


@given(st.sampled_from(["respeaker-usb", "uma8", "uma16"]), st.floats(1, 359), st.floats(1, 80))
def test_a_planar_array_gives_both_angles(name, azimuth, elevation):
    mics = PRESETS[name].mics
    compass, delays = DoaEstimator(mics), delays_from(mics, azimuth, elevation)
    assert compass.angles(delays) == pytest.approx((azimuth, elevation), abs=1e-3)
    assert compass.misfit(delays) < 1e-6


def test_a_line_array_gives_no_elevation():
    mics = PRESETS["ps3eye"].mics
    azimuth, elevation = DoaEstimator(mics).angles(delays_from(mics, 40, 0))
    assert (azimuth, elevation) == (pytest.approx(40), None)
