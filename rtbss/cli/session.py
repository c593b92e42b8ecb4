"""What `live` and `replay` share: the options that name outputs, and following a session on the terminal."""

import re
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rtbss.cli.events import Captions, EventOptions, Events, Language, Model, session_with_events
from rtbss.cli.options import Buffer, Names, Overwrite, in_place_of, option
from rtbss.errors import InputError
from rtbss.signals import on_stop

if TYPE_CHECKING:
    from rtbss.live.plan import Plan

REFRESH_SECONDS = 0.1


@dataclass(frozen=True)
class SessionOptions:
    fields: dict[str, Any]  # of Plan
    gui: bool
    quiet: bool
    events: EventOptions


def _read_session_options(
    folder: Annotated[Path | None, option("-o --out", "DIR", "Write a file for each source, with tracks.")] = None,
    overwrite: Overwrite = False,
    output: Annotated[str | None, option("--output", "DEVICE", "Play each source on a channel of its own.")] = None,
    monitor: Annotated[str | None, option("--monitor", "DEVICE", "Play a stereo mix; wear headphones.")] = None,
    solo: Annotated[list[int] | None, option("--solo", "SLOT", "Hear only this slot in the mix.")] = None,
    mute: Annotated[list[int] | None, option("--mute", "SLOT", "Leave this slot out of the mix.")] = None,
    gain: Annotated[list[str] | None, option("--gain", "SLOT=DB", "Set this slot's gain in the mix.")] = None,
    virtual_mics: Annotated[
        bool, option("--virtual-mics", None, "Make a microphone of each talker, or of the focus.")
    ] = False,
    stdout: Annotated[bool, option("--stdout", None, "Write raw PCM, a channel for each slot.")] = False,
    pcm: Annotated[str, option("--pcm", "FORMAT", "Raw PCM's format: s16le (default), s32le or f32le.")] = "s16le",
    odas_tracks: Annotated[str | None, option("--odas-tracks", "HOST:PORT", "Send ODAS's tracks there.")] = None,
    odas_audio: Annotated[str | None, option("--odas-audio", "HOST:PORT", "Send ODAS's audio there.")] = None,
    odas_slots: Annotated[int, option("--odas-slots", "N", "Slots in the ODAS streams. Default: 4.")] = 4,
    seconds: Annotated[float | None, option("--seconds", "S", "Stop after this much input.")] = None,
    buffer: Buffer = None,
    names: Names = None,
    events: Events = None,
    captions: Captions = False,
    model: Model = None,
    language: Language = None,
    gui: Annotated[bool, option("--gui", None, "Open the dashboard.")] = False,
    quiet: Annotated[bool, option("-q --quiet", None, "Print only warnings and errors.")] = False,
) -> SessionOptions:
    if (solo or mute or gain) and monitor is None:
        raise InputError("--solo, --mute and --gain act on the stereo mix; give --monitor DEVICE")
    gains = []
    for text in gain or ():
        if not (found := re.fullmatch(r"(\d{1,3})=([-+]?\d{1,3}(?:\.\d*)?)", text)):
            raise InputError(f"--gain takes a slot and decibels, such as 2=-6; not {text!r}")
        gains.append((int(found[1]), float(found[2])))
    if str(folder) == "-":
        folder, stdout = None, True
    if output == "-":
        output, stdout = None, True
    if stdout and sys.stdout.isatty():
        raise InputError("raw PCM does not belong on a terminal; pipe it into another program")
    fields: dict[str, Any] = {"folder": folder, "overwrite": overwrite, "output": output, "monitor": monitor}
    fields |= {"stdout": stdout, "pcm_format": pcm, "seconds": seconds, "buffer_ms": buffer, "names": names}
    fields |= {"odas_tracks": odas_tracks, "odas_audio": odas_audio, "odas_slots": odas_slots}
    fields |= {"solo": solo or (), "mute": mute or (), "gains": gains, "virtual_microphones": virtual_mics}
    if gui and events:
        raise InputError("--events does not go with --gui")
    heard = EventOptions(events, captions, model, language)
    return SessionOptions(fields | {"pieces": heard.wanted and not gui}, gui, quiet, heard)


with_session_options = in_place_of("session", _read_session_options)


def follow(plan: Plan, options: SessionOptions) -> None:
    """Run a session until it ends or is interrupted. Anything that was asked for and failed makes the status 1."""
    from rtbss.cli.status import Display

    if options.gui:
        from rtbss.cli.gui import open_dashboard

        return open_dashboard(plan, captions=options.events)
    interrupted = threading.Event()
    with (
        Display(options.quiet) as display,
        session_with_events(plan, options.events, display.clear) as session,
        on_stop(lambda _: interrupted.set()),  # last, so that Ctrl-C can end a model's download
    ):
        while not session.wait(REFRESH_SECONDS):
            if interrupted.is_set():
                interrupted.clear()
                session.stop()
            display.show(session.poll())
        display.show(session.poll())
        if session.error:
            raise session.error
        display.summarise(plan)
    if display.failed:
        raise typer.Exit(1)
