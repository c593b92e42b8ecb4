"""rtbss separate"""

import inspect
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from rtbss.cli.main import complain, new_app
from rtbss.cli.options import Names, Propagation, Rate, in_place_of, with_settings
from rtbss.errors import InputError
from rtbss.limits import check_rate
from rtbss.methods.table import METHODS, default_method, load_method
from rtbss.settings import Settings
from rtbss.text import counted


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Audio files, folders made by --record, scenes, or folders of scenes."),
    ],
    *,
    folder: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="The output folder.")],
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One of `rtbss methods`, or module:function of your own. Default: auto."),
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="The files are the channels of one recording, from one device or several.")
    ] = False,
    join: Annotated[bool, typer.Option("--join", help="The files are consecutive parts of one recording.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace results of another recording, and those that you have changed.")
    ] = False,
    oracle_count: Annotated[
        bool, typer.Option("--oracle-count", help="Tell the method each scene's true number of talkers.")
    ] = False,
    no_geometry: Annotated[
        bool, typer.Option("--no-geometry", help="Do not tell the method where a scene's microphones are.")
    ] = False,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, max=61, help="Files to work on at once.")] = 1,
    settings: Settings,
    rate: Rate = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For methods that start at random.")] = 0,
    plot: Annotated[bool, typer.Option("--plot", help="Also draw spectrograms and masks, in plot.png.")] = False,
    names: Names = None,
    features: Annotated[
        bool, typer.Option("--features", help="Also write each source's MFCCs and their covariance, in featuresN.npz.")
    ] = False,
    propagation: Propagation = "taylor",
    options: dict[str, Any],
) -> None:
    """Separate audio files, each source to a file of its own. Several files or scenes are each written to DIR/NAME/."""
    from rtbss.cli.progress import progress_bar
    from rtbss.io.scenes import scenes_in
    from rtbss.offline.batch import seem_one_recording, separate_each, subfolders
    from rtbss.offline.separate import separate_files

    if str(folder) == "-":
        raise InputError("`separate` writes a folder; for raw PCM on standard output, use `rtbss replay --stdout`")
    if rate is not None:
        check_rate(rate)
    if merge and join:
        raise InputError("files are either side by side, with --merge, or one after another, with --join")
    method = method or default_method(settings.focus is not None)
    if (oracle_count and settings.sources) or (no_geometry and settings.array is not None):
        raise InputError("--oracle-count does not go with --sources, nor --no-geometry with --array")
    separate = partial(
        separate_files, method=method, settings=settings, options=options, rate=rate, seed=seed, join=join,
        oracle_count=oracle_count, geometry=not no_geometry, names=names, features=propagation if features else None,
        plot=plot, overwrite=overwrite,
    )  # fmt: skip
    inputs = [one for path in files for one in scenes_in(path) or [path]]
    if len(inputs) > 1 and not (merge or join) and seem_one_recording(inputs):
        complain("each file is separated by itself; if they are the microphones of one recording, give --merge")
    failed = False
    with progress_bar(f"Separating with {method}") as progress:
        if merge or join or inputs == files[:1]:
            _report(separate(inputs, folder, progress=progress), folder)
            return
        folders = subfolders(inputs, folder)
        for path, outcome in separate_each(separate, folders, jobs, progress):
            if isinstance(outcome, str):
                complain(outcome)
                failed = True
            else:
                _report(outcome, folders[path], f"{path}: ")
    raise typer.Exit(int(failed))


def _report(outcome: tuple[int, list[str]], folder: Path, prefix: str = "") -> None:
    sources, notes = outcome
    for note in notes:
        complain(prefix + note)
    print(f"{counted(sources, 'source')} in {folder}")


def make_app(words: Sequence[str]) -> typer.Typer:
    """The options depend on the method, so that is read first."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--method=") else [word])]
    named = [value for flag, value in zip(parts, parts[1:], strict=False) if flag == "--method"]  # noqa: RUF007
    if named and ":" in named[-1]:
        sys.path.append(str(Path.cwd()))  # where a researcher's own module is likely to be
    focus = any(word.partition("=")[0] == "--focus" for word in words)
    method = load_method(named[-1] if named else default_method(focus))
    own = [_as_option(parameter, method.name) for parameter in method.options.values()]
    listing = _all_options() if not named and {"-h", "--help"} & set(words) else None
    app = new_app()
    app.command(epilog=listing)(with_settings(in_place_of("options", _given, own)(command)))
    return app


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _as_option(parameter: inspect.Parameter, method: str) -> inspect.Parameter:
    kind, text, *_ = get_args(parameter.annotation)
    default = None if parameter.default in ((), []) else parameter.default
    return parameter.replace(annotation=Annotated[kind, typer.Option(help=f"({method}) {text}")], default=default)


def _all_options() -> str:
    flags = {name: [f"--{option.replace('_', '-')}" for option in load_method(name).options] for name in METHODS}
    table = "\n".join(f"  {name:<11} {' '.join(options)}" for name, options in flags.items() if options)
    return f"Each method's own options, which `rtbss separate --method NAME --help` explains:\n\n\b\n{table}"
