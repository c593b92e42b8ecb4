"""rtbss live"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from rtbss.cli.options import InputChannels, InputRate, Rate, refuse_file, with_settings
from rtbss.cli.session import SessionOptions, follow, with_session_options
from rtbss.errors import InputError
from rtbss.settings import Settings


@with_settings
@with_session_options
def command(
    *,
    device: Annotated[
        str | None,
        typer.Option(
            "--input",
            metavar="DEVICE",
            help="Words from its name, or - for raw PCM on standard input. Default: a known array, else the system's.",
        ),
    ] = None,
    input_rate: InputRate = None,
    input_channels: InputChannels = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the raw channels in this new folder, to replay.")
    ] = None,
    session: SessionOptions,
    settings: Settings,
    rate: Rate = None,
) -> None:
    """Separate talkers from a microphone array, as they speak. Ctrl-C stops.

    Any outputs may be given at once. With none, each talker becomes a virtual microphone where the system has them,
    and else a file in a new dated folder. With --focus there is one, `rtbss_focus`, for calls. Nothing plays through
    loudspeakers unless you ask.
    """
    from rtbss.live.devices.virtual_microphones import can_make_microphones
    from rtbss.live.plan import PIPE, Plan, dated_folder

    if device == PIPE and sys.stdin.isatty():
        raise InputError("--input - reads raw PCM from a pipe, but standard input is a terminal")
    refuse_file(device, "replay")
    fields: dict[str, Any] = session.fields | {
        "input_rate": input_rate,
        "input_channels": input_channels,
        "record": record,
    }
    plan = Plan(device, settings=settings, rate=rate, **fields)
    if not (plan.has_destination or session.gui):
        if device != PIPE and can_make_microphones():
            plan = replace(plan, virtual_microphones=True)
        else:
            plan = replace(plan, folder=dated_folder())
    follow(plan, session)
