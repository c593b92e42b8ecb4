"""What a live session is to do: one input, the engine's settings, and any number of outputs."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from rtbss.errors import InputError
from rtbss.io.odas import parse_address
from rtbss.io.pcm import FORMATS
from rtbss.io.recording import is_recording, open_recording
from rtbss.limits import MAX_CHANNELS, MAX_FILE_RATE, MIN_FILE_RATE, check_rate
from rtbss.settings import MOST_SOURCES, Settings

PIPE = "-"
BUFFER_RANGE_MS = (1, 2000)
PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Plan:
    """The input is `file` if that is given, else `device`."""

    device: str | None = None  # a sound device's name; PIPE for raw PCM; None for a known array, else the default
    file: PathName | None = None  # a recording's folder, or an audio file
    fast: bool = False  # read the file as quickly as the outputs allow
    start: float = 0.0  # seconds into the file
    loop: bool = False
    linger: bool = False  # at the file's end, pause instead of ending, so that the user may seek
    seconds: float | None = None  # end after this much input
    input_rate: int | None = None  # of raw PCM in, or of a device that does not know its own
    input_channels: int | None = None
    pcm_format: str = "s16le"  # of raw PCM in and out
    buffer_ms: float | None = None  # the sound devices' buffers; None is short for listeners and long otherwise

    # A dictionary of `rtbss.Separator`'s keywords will do too. Those not given are the recording's, else the defaults.
    settings: Settings = field(default_factory=Settings)
    rate: int | None = None  # resample to this before the engine
    names: PathName | None = None  # a speaker model, to name the sources

    output: str | None = None  # a sound device, which gets a channel for each slot
    monitor: str | None = None  # a sound device, which gets the stereo mix
    solo: Sequence[int] = ()  # the mix at the start, by slot
    mute: Sequence[int] = ()
    gains: Sequence[tuple[int, float]] = ()  # a slot, and decibels
    folder: PathName | None = None  # an output folder
    overwrite: bool = False  # replace other results in that folder
    record: PathName | None = None
    stdout: bool = False  # raw PCM, a channel for each slot
    virtual_microphones: bool = False  # one for each slot; with a focus in the settings, `rtbss_focus`
    focus_microphone: bool = False  # `rtbss_focus` in any case, for the source that `Session.focus` names
    odas_tracks: str | None = None  # HOST:PORT
    odas_audio: str | None = None
    odas_slots: int = 4
    pieces: bool = False  # hand the audio to `Session.pieces`
    detail: bool = False  # fill `Snapshot.detail`, and keep recent speech for `Session.enrol`

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", Settings.of(self.settings))
        if self.rate is not None:
            check_rate(self.rate)
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"--seconds must be above 0, not {self.seconds:g}")
        if not 0 <= self.start < math.inf:
            raise InputError(f"--start must be 0 or more, not {self.start:g}")
        if self.buffer_ms is not None and not BUFFER_RANGE_MS[0] <= self.buffer_ms <= BUFFER_RANGE_MS[1]:
            raise InputError("--buffer must be from {} to {} ms".format(*BUFFER_RANGE_MS))
        if self.pcm_format not in FORMATS:
            raise InputError(f"the PCM format must be one of {', '.join(FORMATS)}, not {self.pcm_format!r}")
        if not 1 <= self.odas_slots <= MOST_SOURCES:
            raise InputError(f"--odas-slots must be from 1 to {MOST_SOURCES}")
        if self.input_channels is not None and not 1 <= self.input_channels <= MAX_CHANNELS:
            raise InputError(f"--input-channels must be from 1 to {MAX_CHANNELS}")
        if self.input_rate is not None and not MIN_FILE_RATE <= self.input_rate <= MAX_FILE_RATE:
            raise InputError(f"--input-rate must be from {MIN_FILE_RATE} to {MAX_FILE_RATE} Hz")
        for address in (self.odas_tracks, self.odas_audio):
            if address is not None:
                parse_address(address)
        if self.fast and self.is_heard:
            raise InputError("a sound device cannot play faster than real time; leave out --fast")
        if self.fast and self.loop and self.seconds is None and (self.folder or self.record):
            raise InputError("--fast with --loop would fill the disk; give --seconds too")

    @property
    def is_heard(self) -> bool:
        """Whether a sound device sets the pace of an output."""
        return self.output is not None or self.monitor is not None or self.virtual_microphones or self.focus_microphone

    @property
    def has_destination(self) -> bool:
        return self.is_heard or any((self.folder, self.stdout, self.odas_tracks, self.odas_audio, self.pieces))

    def engine_settings(self) -> Settings:
        """`settings`, over the recording's own if the input is one."""
        if self.file is None or not is_recording(Path(self.file)):
            return self.settings
        with open_recording(Path(self.file)) as recording:
            return self.settings.over(recording.settings)

    def as_json(self) -> dict[str, Any]:
        """Plain data, from which `Plan(**data)` makes the same plan."""
        settings = self.settings.as_json()
        return _plain(vars(self) | {"settings": {name: settings[name] for name in self.settings.given()}})


def dated_folder(parent: Path = Path(), prefix: str = "rtbss") -> Path:
    """A name that no folder in `parent` has yet."""
    name = f"{prefix}-{datetime.now():%Y-%m-%d-%H%M%S}"
    folders = (parent / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _plain(value: Any) -> Any:
    """Paths as text, and ranges, sets and NumPy's values as Python's lists and numbers."""
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range | set):
        return [_plain(member) for member in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
