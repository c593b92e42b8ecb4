"""rtbss replay"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rtbss.cli.options import Rate, with_settings
from rtbss.cli.session import SessionOptions, follow, with_session_options
from rtbss.settings import Settings


@with_settings
@with_session_options
def command(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="A folder from --record, or an audio file.")],
    *,
    fast: Annotated[bool, typer.Option("--fast", help="Go as fast as possible, not at real speed.")] = False,
    start: Annotated[float, typer.Option(metavar="S", help="Begin this many seconds in.", show_default=False)] = 0.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    session: SessionOptions,
    settings: Settings,
    rate: Rate = None,
) -> None:
    """Play a recording or a multichannel file through the live engine.

    A recording brings its settings, and then gives the live run's files to the bit; options overrule them. With no
    output given, the files go to a new dated folder.
    """
    from rtbss.live.plan import Plan, dated_folder

    plan = Plan(None, recording, fast, start, loop, settings=settings, rate=rate, **session.fields)
    if not (plan.has_destination or session.gui):
        plan = replace(plan, folder=dated_folder())
    follow(plan, session)
