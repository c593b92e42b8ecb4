"""Separate one recording into an output folder."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError, writing
from rtbss.io.audio import open_audio
from rtbss.io.folder import OutputFolder
from rtbss.io.recording import open_recording
from rtbss.methods.runner.run import Run
from rtbss.methods.table import load_method
from rtbss.offline.assembly import joined, merged
from rtbss.offline.naming import FileNames
from rtbss.results import Piece
from rtbss.settings import Settings

if TYPE_CHECKING:
    from rtbss.recognition.propagation import Propagation


@dataclass(frozen=True)
class Job:
    """One recording, and what to make of it."""

    inputs: tuple[Path, ...]  # its files, or a folder made by --record
    folder: Path
    method: str = "auto"
    settings: Settings = field(default_factory=Settings)  # those that were given overrule a recording's own
    options: dict[str, Any] = field(default_factory=dict)  # the method's own
    rate: int | None = None  # to work at
    seed: int = 0
    overwrite: bool = False
    plot: bool = False
    names: Path | None = None  # a speaker model
    features: "Propagation | None" = None  # export MFCCs, with their uncertainty propagated in this way
    join: bool = False  # several inputs follow each other; else they are the channels
    protected: tuple[Path, ...] = ()  # the other jobs' inputs
    copies: dict[str, Path] = field(default_factory=dict)  # files to put beside the results, by their new names


@dataclass(frozen=True)
class Outcome:
    job: Job
    sources: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None


@contextmanager
def _opened(job: Job) -> Iterator[tuple[Reader, Settings]]:
    first, *others = job.inputs
    if first.is_dir() and not others:
        with open_recording(first) as recording:
            yield recording.audio, job.settings.over(recording.settings, wiring_only=True)
        return
    option = "--join" if job.join else "--merge"
    if any(path.is_dir() for path in job.inputs):
        raise InputError(f"{option} takes audio files, not folders")
    if twice := [path for path, count in Counter(path.resolve() for path in job.inputs).items() if count > 1]:
        raise InputError(f"{option} was given {twice[0]} twice")
    with ExitStack() as stack:
        parts = [stack.enter_context(open_audio(path)) for path in job.inputs]
        yield (joined if job.join else merged)(job.inputs, parts) if others else parts[0], job.settings


def run_job(job: Job, progress: Callable[[float], None] = lambda done: None) -> Outcome:
    method = load_method(job.method)
    options = job.options
    if job.features and "uncertainty" in method.options and options.get("uncertainty", "none") == "none":
        options = options | {"uncertainty": "wiener"}
    with _opened(job) as (audio, settings):
        # A name is followed among all of the engine's outputs, once they have been named.
        unfocused = replace(settings, focus=None) if settings.focus_name and method.row.live else settings
        run = Run(audio, method, unfocused, options, job.rate, job.seed)
        defaults = {name: option.default for name, option in method.options.items()}
        facts: dict[str, Any] = {"method": method.name, "settings": settings.as_json(), "options": defaults | options}
        facts |= {"seed": job.seed, "inputs": job.inputs, "notes": run.notes}
        names = FileNames(job.inputs[0], run.rate, job.names, settings.focus_name)
        with OutputFolder(
            job.folder, run.rate, facts, inputs=job.inputs, protected=job.protected, overwrite=job.overwrite
        ) as out:
            picture = out.extra("plot.png") if job.plot else None
            for name, original in job.copies.items():
                with writing(job.folder):
                    shutil.copyfile(original, out.extra(name))
            pieces = names.heard(run.pieces(progress))
            if job.features:
                pieces = _exporting_features(pieces, run, job.features, out)
            for piece in pieces:
                out.write(piece)
            out.rename(names.final(run.notes))
            if run.result and run.result.extras:
                out.write_arrays("extras.npz", run.result.extras)
            if picture:
                from rtbss.offline.plot import plot_result

                with writing(job.folder):
                    plot_result(picture, *out.finish_audio(), run)
    return Outcome(job, len(out.sources), run.notes or ([] if out.sources else ["no talker was heard"]))


def _exporting_features(
    pieces: Iterator[Piece], run: Run, propagation: "Propagation", out: OutputFolder
) -> Iterator[Piece]:
    from rtbss.recognition.export import FeatureCollector

    collector = FeatureCollector(run.rate, propagation)
    for piece in pieces:
        collector.add(piece, run.result.extras if run.result else None)
        yield piece
    for id in collector.finish():
        out.write_arrays(f"features{id}.npz", collector.arrays(id))
