"""Checks an array or a recording, and gives a report that is fit for a bug report."""

import os
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np

from rtbss import __version__
from rtbss.dsp.reader import Reader
from rtbss.errors import DeviceError, InputError
from rtbss.io import pulse
from rtbss.io.devices import Device
from rtbss.io.streams import open_stream
from rtbss.limits import check_rate
from rtbss.live.devices.choice import InputChoice, find_input, input_format, known_array
from rtbss.live.devices.profiles import hidden_channels
from rtbss.live.devices.supervisor import SILENT_SECONDS
from rtbss.live.diagnosis import SOUND_DB, diagnose, levels
from rtbss.live.inputs.device import DeviceInput
from rtbss.live.inputs.file import FileInput
from rtbss.live.plan import Plan
from rtbss.live.worker.load import SLOW
from rtbss.live.worker.setup import EASY_BUFFER_MS
from rtbss.settings import Settings
from rtbss.spatial.arrays import choose_microphones, load_array
from rtbss.spatial.findings import Finding
from rtbss.text import counted

LISTENING_SECONDS, MOST_LISTENING_SECONDS = 5.0, 60.0
TIMED_SECONDS = 10  # of the input, through the engine
MOST_LOAD = 0.6  # of real time; the devices and the outputs need the rest


@dataclass
class Report:
    facts: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    channels: list[tuple[str, float, float]] = field(default_factory=list)  # each one's role, and two `levels`
    heard: bool = False  # more than steady noise


def check(plan: Plan, announce: Callable[[str], None] = lambda step: None) -> Report:
    """Check the input of `plan`. Nothing is changed or kept. `announce` gets a line before each slow step."""
    report = Report(_system())
    with ExitStack() as stack:
        device, rate = None, plan.rate
        if plan.file is not None:
            file = FileInput(plan, stack)
            audio, settings, rate = file.audio, plan.settings.over(file.settings), rate or file.work_rate
            report.facts["input"] = file.name
            report.findings += [Finding("damaged", (), note, "") for note in file.notes]
        else:
            try:
                device, audio, settings = _listen(plan, report, announce)
            except DeviceError as error:
                report.findings.append(Finding("device", (), str(error), ""))
                return report
        seconds = audio.length / audio.rate
        report.facts["audio"] = f"{counted(audio.channels, 'channel')} at {audio.rate} Hz, {seconds:.1f} s"
        report.facts["array"] = "unknown" if settings.array is None else Path(load_array(settings.array).name).name
        report.findings += diagnose(audio, settings, device)
        _describe_channels(audio, settings, report)
        if not any(found.kind in ("layout", "firmware", "silence") for found in report.findings):
            announce("Timing the engine. The first run compiles it, which takes a little while.")
            _time_engine(audio, settings, rate or audio.rate, report)
    return report


def _system() -> dict[str, str]:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "sounddevice"))
    return {
        "rtbss": f"{__version__}; Python {platform.python_version()}, {libraries}",
        "system": f"{platform.platform()}, {counted(os.cpu_count() or 1, 'core')}",
        "server": pulse.version() or "none",
    }


def _listen(plan: Plan, report: Report, announce: Callable[[str], None]) -> tuple[Device, Reader, Settings]:
    if (seconds := plan.seconds or LISTENING_SECONDS) > MOST_LISTENING_SECONDS:
        raise InputError(f"--seconds must be at most {MOST_LISTENING_SECONDS:g}; for longer, check a recording")
    device = find_input(plan.device)
    report.facts["input"] = device.label
    if hidden := hidden_channels(device, known_array(device)):
        report.findings.append(hidden)
    choice = input_format(device, plan)
    announce(f"Listening for {seconds:g} s. Speak as you usually would.")
    samples, lost = _capture(choice, seconds, (plan.buffer_ms or EASY_BUFFER_MS) / 1000)
    if lost:
        text = f"the device lost {1000 * lost / choice.rate:.0f} ms of audio"
        report.findings.append(Finding("lost", (), text, "try another USB port or cable, or a longer --buffer"))
    # Hidden channels are one fault, and not also a mismatch with the array.
    settings = Settings() if hidden else plan.settings.over(Settings(array=choice.array))
    return device, Reader.of(samples, choice.rate), settings


def _capture(choice: InputChoice, seconds: float, buffer: float) -> tuple[np.ndarray, int]:
    """The samples, and the number of frames that were lost among them."""
    source = DeviceInput(choice.device.name, choice.rate, choice.channels)
    stream = open_stream(choice.device, choice.rate, choice.channels, buffer, source.take)
    stream.start()
    blocks, lost, wanted = [], 0, max(round(seconds * choice.rate), 1)
    try:
        while wanted:
            lost += sum(event["frames"] for event in source.events())
            blocks.append(source.read(wanted))
            wanted -= len(blocks[-1])
            if stream.error or time.perf_counter() > stream.called + SILENT_SECONDS + buffer:
                raise DeviceError(f"{stream.error or f'{source.name} gives no audio'}; plug it in again")
    finally:
        stream.close()
    return np.concatenate(blocks), lost


def _describe_channels(audio: Reader, settings: Settings, report: Report) -> None:
    roles: dict[int, str] = {}
    with suppress(InputError):  # a finding says why
        layout = choose_microphones(settings.array, audio.channels, settings.microphones, settings.playback)
        roles = dict.fromkeys(layout.microphones, "microphone") | dict.fromkeys(layout.playback, "playback")
    quiet, loud = levels(audio).tolist()
    report.channels = [(roles.get(n, "not used"), quiet[n], loud[n]) for n in range(audio.channels)]
    report.heard = any(high > low + SOUND_DB for role, low, high in report.channels if role == "microphone")


def _time_engine(audio: Reader, settings: Settings, rate: int, report: Report) -> None:
    """By the clock, in the blocks that a device gives: other programs' load counts, as it would in a session."""
    from rtbss.live.worker.engine import Engine
    from rtbss.stream.separator import warm_up

    try:
        check_rate(rate)
        engine = Engine(audio.rate, rate, audio.channels, settings, False)
    except InputError as error:
        report.findings.append(Finding("layout", (), str(error), ""))
        return
    playback = any(role == "playback" for role, *_ in report.channels)
    warm_up(dereverb=settings.dereverb, playback=playback, latency_ms=settings.latency_ms)
    samples, size = audio.read(0, min(audio.length, TIMED_SECONDS * audio.rate)), round(0.016 * audio.rate)
    if len(samples) >= audio.rate:
        began = time.perf_counter()
        for start in range(0, len(samples), size):
            engine.feed(samples[start : start + size])
        load = (time.perf_counter() - began) * audio.rate / len(samples)
        report.facts["load"] = f"{load:.1%} of one core"
        report.findings += [SLOW] if load > MOST_LOAD else []
