import pytest

from rtbss.errors import DeviceError
from rtbss.io.devices import WASAPI, Device, choose_device, portaudio, rescan
from rtbss.io.pulse import Node

ARRAY = "ReSpeaker 4 Mic Array (UAC1.0)"


def served(name, description="", labels=("front-left", "front-right"), **facts):
    return Device.of(Node(1, name, description, 16000, labels, **facts), "input")


def direct(name, default=False, host="ALSA", channels=2, direction="input"):
    return Device(name, direction, channels, 48000, host, default=default)


DEVICES = [
    served("alsa_output.usb-SEEED.monitor", f"Monitor of {ARRAY}"),
    served("alsa_input.usb-SEEED", ARRAY),
    direct(f"{ARRAY}: USB Audio (hw:2,0)"),
    direct("HDA Intel: Analog (hw:0,0)", default=True),
    direct("HDA Intel: Digital (hw:0,1)"),
]


@pytest.mark.parametrize(
    ("name", "index"), [("respeaker", 1), ("monitor respeaker", 0), (f"{ARRAY}: USB Audio (hw:1,0)", 2), (None, 3)]
)
def test_a_name_chooses_the_card_that_a_user_means(name, index):
    assert choose_device(DEVICES, name, "input") is DEVICES[index]


def test_an_ambiguous_name_lists_what_it_fits():
    with pytest.raises(DeviceError, match=r"fits several inputs: 'HDA Intel: Analog .*Digital"):
        choose_device(DEVICES, "intel", "input")


def test_a_name_still_fits_after_the_profile_has_changed():
    device = served("alsa_input.usb-SEEED_ReSpeaker_4_Mic_Array__UAC1.0_-00.analog-surround-51")
    assert choose_device([*DEVICES, device], device.name.replace("51", "21"), "input") is device


def test_the_focus_microphone_is_never_the_default_input():
    assert choose_device([served("rtbss_focus", default=True), *DEVICES[:2]], None, "input") is DEVICES[1]


@pytest.mark.parametrize(
    ("words", "direction", "counts", "host"),
    [
        ("respeaker", "input", (6, 2, 6), WASAPI),
        ("respeaker", "input", (2, 2, 6), "Windows WDM-KS"),
        ("respeaker", "output", (2, 2, 6), WASAPI),
        ("respeaker mme", "input", (6, 2, 6), "MME"),
        (ARRAY, "input", (6, 2, 2), WASAPI),
    ],
)
def test_on_windows_the_host_api_that_shows_every_channel_wins_and_any_can_be_named(words, direction, counts, host):
    hosts = zip((WASAPI, "MME", "Windows WDM-KS"), counts, strict=True)
    devices = [direct(ARRAY, False, name, channels, direction) for name, channels in hosts]
    assert choose_device(devices, words, direction).host == host


def test_sounddevice_still_has_the_private_functions_that_a_rescan_needs():
    sd = portaudio()
    assert callable(sd._terminate)
    rescan()
    assert sd._initialized == 1
