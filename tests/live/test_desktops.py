"""Arrays as desktops really present them: in profiles, in other channel orders, and with few packages."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rtbss.io import pulse
from rtbss.live.plan import Plan
from tests.support.card import RESPEAKER, Card, until
from tests.support.command import rtbss
from tests.support.live import advance, recorded, running, start

pytestmark = pytest.mark.realtime
RATE = 16000


def heard_levels(card, session, folder, into="usb"):
    """Play another constant on each of the hardware's channels, and return those that were recorded, in 32nds."""
    card.play(np.tile(np.arange(1, card.channels + 1) / 32, (RATE, 1)), into)
    until(lambda: session.status.input_levels[0] > -40)
    advance(session, 0.3)
    session.close()
    return (32 * recorded(folder).max(0)).round().tolist()


def test_a_respeaker_is_switched_to_the_profile_with_all_its_channels_in_their_own_order(tmp_path):
    with Card(6, respeaker=True) as card, ThreadPoolExecutor() as pool:
        (hardware,) = until(pulse.cards)
        assert hardware.profile == "output:analog-stereo+input:analog-surround-21"  # PipeWire's own choice
        three = card.plug_usb(RESPEAKER, "analog-surround-21")

        def follow_profile():
            until(lambda: pulse.cards()[0].profile != hardware.profile, 60)
            card.unplug(three)
            card.plug_usb(RESPEAKER, pulse.cards()[0].profile.rpartition(":")[2])

        pool.submit(follow_profile)
        with start(Plan(record=tmp_path / "raw")) as session:
            assert heard_levels(card, session, tmp_path / "raw") == [1, 2, 3, 4, 5, 6]
        assert pulse.cards()[0].profile == "output:analog-stereo+input:analog-surround-51"
    assert session.status.format.array == "respeaker-usb"
    assert "switched" in session.poll().notices[0].text


def test_eight_usb_channels_come_in_the_hardwares_order(tmp_path):
    with Card(8) as card:
        card.plug_usb("usb-miniDSP_micArray_RAW_SPK-00", "analog-surround-71")
        with start(Plan(record=tmp_path / "raw")) as session:
            assert heard_levels(card, session, tmp_path / "raw") == [1, 2, 3, 4, 5, 6, 7, 8]
    assert session.status.format.array == "uma8"


@pytest.mark.parametrize(
    ("name", "mapping", "cause"),
    [
        (RESPEAKER, "analog-surround-21", "profile shows only 3 of the 6 channels"),
        ("usb-Seeed_Studio_reSpeaker_XVF3800_4-Mic_Array-00", "analog-stereo", "6-channel firmware"),
    ],
)
def test_missing_channels_are_put_down_to_the_profile_or_the_firmware_whichever_it_is(tmp_path, name, mapping, cause):
    with Card(6) as card:
        card.plug_usb(name, mapping)
        assert cause in rtbss("live", "-o", tmp_path / "out").complaint


@pytest.mark.parametrize("device", ["mic.monitor", "test_mic"])
def test_pipewires_own_plug_in_and_no_pactl_are_enough(tmp_path, monkeypatch, device):
    with Card(plugin="pipewire", quantum=256) as card:
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            session = start(Plan(device, record=tmp_path / "raw", virtual_microphones=True, monitor="test_spk"))
        with session:
            card.play(np.full((4 * RATE, 4), 0.25)).wait()
            assert "rtbss_talker1" in card.pactl("list", "short", "sources")
    assert not [notice for notice in session.poll().notices if "waiting for it" in notice.text]
    assert np.count_nonzero(recorded(tmp_path / "raw")[:, 3] == 0.25) > 3 * RATE  # a busy server skips short cycles


def test_a_description_in_any_script_names_its_device():
    with Card() as card:
        card.pactl("load-module", "module-null-sink", "sink_name=x", "sink_properties=device.description=Kopfhörer耳")
        with running("live", "--input", "mic.monitor", "--monitor", "kopfhörer", "--seconds", 0.2) as live:
            assert live.wait(120) == 0
