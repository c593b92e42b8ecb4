"""The `rtbss` command. Each subcommand is a module here, imported only when it is run."""

import gc
import glob
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from rtbss import __version__
from rtbss.errors import RtbssError
from rtbss.signals import tidy_on_stop

COMMANDS = {
    "demo": "Separate the bundled recording.",
    "devices": "List sound devices, marking known arrays.",
    "check": "Say what is wrong with an array or a recording, and the cure.",
    "live": "Separate talkers from a microphone array, as they speak.",
    "replay": "Play a recording or a file through the live engine.",
    "gui": "Open the dashboard.",
    "separate": "Separate audio files.",
    "transcribe": "Write who said what.",
    "edit": "Merge, drop and name the sources of an output folder.",
    "export": "Write named, levelled tracks and a mixdown.",
    "methods": "List the separation methods.",
    "simulate": "Make a mixture of talkers in a simulated room.",
    "evaluate": "Score results against references.",
    "classify": "Learn and recognise speakers or sound events.",
}
_ANY_NAME = ("utf-8", "surrogateescape")  # the one encoding that prints every file's name as it is


def new_app() -> typer.Typer:
    """Help is plain text: rich's would double the time that `--help` takes."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    return typer.Typer(add_completion=False, rich_markup_mode=None, context_settings=settings)


def _overview() -> typer.Typer:
    app = new_app()

    @app.callback(invoke_without_command=True)
    def overview(
        context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
    ) -> None:
        """Real-time blind source separation for microphone arrays. Try `rtbss demo`."""
        typer.echo(f"rtbss {__version__}" if version else context.get_help())

    for name, summary in COMMANDS.items():
        app.command(name, help=summary)(lambda: None)
    return app


def _load(name: str, words: Sequence[str]) -> typer.Typer:
    """A module offers `command`, a function; or `make_app(words)`, if it has subcommands or options that vary."""
    module = import_module(f"rtbss.cli.{name}")
    if hasattr(module, "make_app"):
        return module.make_app(words)
    app = new_app()
    app.command()(module.command)
    return app


def complain(message: object) -> None:
    """Print an error as one line."""
    typer.echo("rtbss: " + " ".join(str(message).splitlines()), err=True)


def _expanded(word: str) -> list[str]:
    """What shells leave undone: the ~ of --out=~/talk, and on Windows any ~ or wildcard."""
    word = re.sub(r"^(--[\w-]+=)?~(?=[/\\])", lambda found: f"{found[1] or ''}{Path.home()}", word)
    matches = glob.glob(word) if sys.platform == "win32" and re.search("[*?]", word) else []  # noqa: PTH207
    return sorted(matches) or [word]


def run(words: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    words = [part for word in words for part in _expanded(word)]
    if words[:1] in (["help"], ["-h"], ["--help"]) or words == ["classify"]:
        words = [word for word in words if word != "help" and not word.startswith("-")] + ["--help"]
    try:
        if words and words[0] in COMMANDS:
            app, name, words = _load(words[0], words[1:]), f"rtbss {words[0]}", words[1:]
        else:
            app, name = _overview(), "rtbss"
        return typer.main.get_command(app).main(words, name, standalone_mode=False) or 0
    except typer.TyperException as error:
        complain(error.format_message())
        return error.exit_code
    except RtbssError as error:
        complain(error)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
    except MemoryError:
        complain("out of memory; the methods `auto` and `stream` take long files in bounded memory")
    return 1


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and (sys.stdout.encoding, sys.stdout.errors) != _ANY_NAME:
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may not fit the encoding
    gc.set_threshold(700, 10, 1000)  # full collections, during imports and at exit, would take a quarter of a short run
    with tidy_on_stop():
        status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
