"""Separate one recording into an output folder."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError, writing
from rtbss.io.audio import open_audio
from rtbss.io.folder import OutputFolder
from rtbss.methods.runner.run import Request, Run
from rtbss.results import Piece
from rtbss.settings import Settings

if TYPE_CHECKING:
    from rtbss.recognition.propagation import Propagation


@dataclass(frozen=True)
class Job:
    """One recording, and what to make of it."""

    inputs: tuple[Path, ...]  # its files, or a folder made by --record
    folder: Path
    request: Request
    given: frozenset[str] = frozenset()  # the settings that overrule a recording's own
    plot: bool = False
    names: Path | None = None  # a speaker model
    features: "Propagation | None" = None  # export MFCCs, with their uncertainty propagated in this way
    protected: tuple[Path, ...] = ()  # the other jobs' inputs
    copies: dict[str, Path] = field(default_factory=dict)  # files to put beside the results, by their new names


@dataclass(frozen=True)
class Outcome:
    job: Job
    sources: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None


@contextmanager
def _opened(job: Job) -> Iterator[tuple[Reader, Request]]:
    if not any(path.is_dir() for path in job.inputs):
        with open_audio(*job.inputs) as audio:
            yield audio, job.request
        return
    if len(job.inputs) > 1:
        raise InputError("--merge takes audio files, not folders")
    from rtbss.io.recording import open_recording

    with open_recording(job.inputs[0]) as recording:
        wiring: dict[str, Any] = {name: recording.settings.get(name) for name in ("array", "microphones", "playback")}
        given = {name: getattr(job.request.settings, name) for name in job.given}
        request = replace(job.request, settings=Settings(**wiring | given))
        yield recording.audio, request


def run_job(job: Job, progress: Callable[[float], None] = lambda done: None) -> Outcome:
    with _opened(job) as (audio, request):
        if job.features and request.method == "fasst" and request.options.get("uncertainty", "none") == "none":
            request = replace(request, options=request.options | {"uncertainty": "wiener"})
        run = Run(audio, request)
        defaults = {name: option.default for name, option in run.method.options.items()}
        facts = {"method": run.method.name, "settings": request.settings, "options": defaults | request.options}
        facts |= {"seed": request.seed, "inputs": job.inputs, "notes": run.notes}
        with OutputFolder(job.folder, run.rate, facts, inputs=(*job.inputs, *job.protected)) as out:
            picture = out.extra("plot.png") if job.plot else None
            for name, original in job.copies.items():
                with writing(job.folder):
                    shutil.copyfile(original, out.extra(name))
            pieces = run.pieces(progress)
            if job.names:
                pieces = _named(pieces, run.rate, job.names)
            if job.features:
                pieces = _exporting_features(pieces, run, job.features, out)
            for piece in pieces:
                out.write(piece)
            if run.result and run.result.extras:
                out.write_arrays("extras.npz", run.result.extras)
            if picture:
                from rtbss.offline.plot import plot_result

                with writing(job.folder):
                    plot_result(picture, *out.finish_audio(), run)
    return Outcome(job, len(out.sources), run.notes or ([] if out.sources else ["no talker was heard"]))


def _named(pieces: Iterator[Piece], rate: int, model: Path) -> Iterator[Piece]:
    from rtbss.recognition.model_file import load_model
    from rtbss.recognition.naming import Namer

    return map(Namer(rate, load_model(model)).feed, pieces)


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
