"""What a live session tells the program that started it. Plain data, which loads without numba."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rtbss.results import Snapshot

# "waiting": a device is away, and the session resumes when it returns. "finished": a lingering file is at its end.
State = Literal["starting", "compiling", "running", "paused", "waiting", "finished", "stopping", "ended"]
Level = Literal["info", "warning", "error"]
Notify = Callable[[Level, str], None]  # gives the user one line
SILENCE_DB = -120.0


@dataclass(frozen=True)
class Format:
    """What is fixed once the input is open."""

    input: str  # the device's or the file's name
    input_rate: int
    channels: int
    rate: int  # of the engine and its outputs
    slots: int
    latency: int  # the engine's delay in samples
    array: str | None = None  # its name
    positions: tuple[tuple[float, ...], ...] | None = None  # of the microphones, in metres
    duration: float | None = None  # of a file, in seconds


@dataclass(frozen=True)
class Controls:
    """The switches as the engine has them now. Slots count from 1."""

    solo: tuple[int, ...] = ()
    mute: tuple[int, ...] = ()
    gains: tuple[float, ...] = ()  # dB, for each slot
    raw: bool = False
    frozen: bool = False
    loop: bool = False
    focus: int | None = None  # the id of the source that the virtual microphone `rtbss_focus` carries
    focus_microphone: bool = False  # whether that exists


@dataclass(frozen=True)
class Status:
    """The session now. About twenty are sent a second."""

    state: State = "starting"
    progress: float = 0.0  # of compiling, 0 to 1
    problem: str = ""  # why a device is awaited
    format: Format | None = None
    controls: Controls = Controls()
    time: float = 0.0  # seconds of input so far, as in `Snapshot.time`
    position: float = 0.0  # seconds into the file
    input_levels: tuple[float, ...] = ()  # each channel's peak since the last status, in dB full scale
    clipping: tuple[bool, ...] = ()  # for each channel, within the last second
    output_levels: tuple[float, ...] = ()  # each slot's peak, before solo, mute and gain
    load: float = 0.0  # the share of real time for which the worker is busy
    shedding: bool = False  # load shedding: learning is suspended, to keep up
    delay: float = 0.0  # seconds from microphone to output: the engine's, the queues', and what the devices report
    dropouts: int = 0  # breaks in the input or in any output
    lost_frames: int = 0  # input frames that never reached the engine
    late_frames: int = 0  # separated frames that an output missed
    recording: str | None = None  # the folder being written
    recorded: float = 0.0  # seconds in it
    findings: tuple[str, ...] = ()  # what is wrong with the input now, each with its cure, as `rtbss check` says it


@dataclass(frozen=True)
class Notice:
    """One line for the user. After an "error" something that was asked for is missing, but the session goes on."""

    level: Level
    text: str


@dataclass(frozen=True)
class Update:
    """What has happened since the last poll."""

    status: Status
    snapshots: tuple[Snapshot, ...] = ()  # oldest first; some are missing if the reader fell far behind
    notices: tuple[Notice, ...] = ()
    error: str | None = None  # what ended the session, once its state is "ended"
