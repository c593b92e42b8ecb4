"""What is wrong with an input, and the cure. `rtbss check` and live sessions say the same, from here."""

import sys
from contextlib import suppress

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.errors import DeviceError, InputError
from rtbss.io.devices import Device, renew
from rtbss.methods.runner.channels import Examination, examine, finite
from rtbss.settings import Settings
from rtbss.spatial.arrays import Array, load_array
from rtbss.spatial.channels import too_few
from rtbss.spatial.findings import Finding

FRAME_SECONDS = 0.1
SOUND_DB = 6  # loud frames stand this far above quiet ones when there is more to hear than steady noise
FAINT_DB = -60  # loud frames under this leave 16-bit samples too few bits; real arrays give -53 to -17
_PERMISSION = {
    "darwin": "allow your terminal in System Settings, Privacy & Security, Microphone; and unmute the input",
    "win32": "let desktop apps use the microphone in Settings, Privacy & security, Microphone; and unmute the input",
}


def diagnose(audio: Reader, settings: Settings, device: Device | None = None) -> list[Finding]:
    """`device` is the one that `audio` has just come from."""
    array = None if settings.array is None else load_array(settings.array)
    try:
        examination = examine(audio, settings)
    except InputError as error:
        return [Finding("layout", (), str(error), "")]
    if examination.silent:
        return [_silence(device) if device else found for found in examination.findings if found.kind == "silence"]
    if found := _other_make(examination, array):
        return [found]
    findings = list(examination.findings)
    if len(examination.microphones) < 2:
        findings = [found for found in findings if not set(found.channels) & examination.left_out.keys()]
        cure = "turn off the system's microphone enhancements, or use an array"
        if array and array.firmware:
            cure = ""  # the finding itself says what to install
        elif audio.channels == 1 and not device:
            cure = "record with two or more microphones"
        findings.insert(0, Finding("firmware", (), str(too_few(examination.left_out, array)), cure))
    quiet, loud = np.median(levels(audio.select(tuple(n - 1 for n in examination.microphones))), 1)
    if quiet + SOUND_DB < loud < FAINT_DB:
        findings.append(Finding("level", (), f"the input is faint, at {loud:.0f} dBFS", _more_gain(device)))
    return findings


def describe(finding: Finding) -> str:
    """One line, with the cure."""
    return finding.text if finding.cure in finding.text else f"{finding.text}; {finding.cure}"


def levels(audio: Reader) -> np.ndarray:
    """(2, channels): the levels of the quiet and of the loud frames, in dB full scale and without any offset."""
    size, powers = min(round(FRAME_SECONDS * audio.rate), audio.length), []
    for block in finite(audio).blocks(10 * size):
        frames = block[: len(block) // size * size].reshape(-1, size, audio.channels)
        powers.append(frames.var(1, dtype=float))
    return 10 * np.log10(np.percentile(np.concatenate(powers), [10, 98], axis=0) + 1e-20)


def _silence(device: Device) -> Finding:
    """Systems answer a muted or forbidden microphone with zeros, and no error."""
    cure = _PERMISSION.get(sys.platform, "check the device's mute switch, and its capture level in alsamixer")
    with suppress(DeviceError):
        if (node := renew(device).node) and (node.muted or not node.volume):
            return Finding("silence", (), f"{device.name} is muted", "unmute it in the sound settings")
    if device.is_loopback:
        cure = "it carries what the computer plays; choose a microphone with --input"
    return Finding("silence", (), f"{device.name} gives digital silence", cure)


def _more_gain(device: Device | None) -> str:
    if device and device.node and device.node.volume < 1:
        return f"raise its volume, now {device.node.volume:.0%}, in the sound settings"
    return "raise its gain, or come closer"


def _other_make(examination: Examination, array: Array | None) -> Finding | None:
    """Seeed's circular and linear kits are one sound card with one name."""
    if array and array.name == "respeaker-hat6" and examination.left_out.keys() == {5, 6}:
        text = "channels 5 and 6 carry no microphone, as on Seeed's 4-microphone linear kit"
        return Finding("make", (5, 6), text, "if it is one, give --array respeaker-linear4")
    return None
