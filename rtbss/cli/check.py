"""rtbss check"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtbss.cli.options import Buffer, InputChannels, InputRate, Rate, option, refuse_file, with_settings
from rtbss.errors import InputError
from rtbss.settings import Settings
from rtbss.text import counted

if TYPE_CHECKING:
    from rtbss.live.check import Report

SILENT_DB = -150


@with_settings
def command(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="An audio file, or a recording.")] = None,
    *,
    device: Annotated[
        str | None, option("--input", "DEVICE", "Words from its name. Default: a known array, else the system's.")
    ] = None,
    seconds: Annotated[float | None, option("--seconds", "S", "How long to listen. Default: 5.")] = None,
    input_rate: InputRate = None,
    input_channels: InputChannels = None,
    buffer: Buffer = None,
    settings: Settings,
    rate: Rate = None,
) -> None:
    """Listen to an array for a few seconds, or read a file, and say what is wrong and the cure.

    The exit status is 1 if anything is. The report is fit to paste into a bug report.
    """
    from rtbss.live.check import check
    from rtbss.live.plan import Plan

    if file is not None and (device is not None or seconds is not None):
        raise InputError("a file is checked as a whole; --input and --seconds are for a device")
    refuse_file(device, "check")
    plan = Plan(
        device, file, seconds=seconds, input_rate=input_rate, input_channels=input_channels, buffer_ms=buffer,
        settings=settings, rate=rate,
    )  # fmt: skip
    report = check(plan, lambda step: typer.echo(step, err=True))
    print("\n".join(_lines(report)))
    raise typer.Exit(1 if report.findings else 0)


def _lines(report: Report) -> list[str]:
    lines = [f"{name + ':':8}{fact}" for name, fact in report.facts.items()]
    if report.channels:
        lines += ["", "channel  role          quiet    loud  (dBFS)"]
    for number, (role, *levels) in enumerate(report.channels, 1):
        lines.append(
            f"{number:7}  {role:11}" + "".join(f"{db:8.0f}" if db > SILENT_DB else "  silent" for db in levels)
        )
    if report.findings:
        lines += ["", counted(len(report.findings), "problem") + ":"]
    for finding in report.findings:
        lines.append(f"- {finding.text.removesuffix('; ' + finding.cure)}")
        lines += [f"  Cure: {finding.cure}"] if finding.cure else []
    if not report.findings:
        doubt = "" if report.heard else " But only steady noise was heard; speech would show more."
        lines += ["", "No problem was found." + doubt]
    return lines
