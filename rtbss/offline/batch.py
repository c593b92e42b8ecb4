"""Several input files: as one job, or as jobs of their own, one at a time or several at once."""

import multiprocessing
import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

import soundfile as sf

from rtbss.dsp.threads import thread_count
from rtbss.errors import RtbssError
from rtbss.offline.jobs import Job, Outcome, run_job
from rtbss.signals import tidy_on_stop
from rtbss.text import by_number


def plan_jobs(first: Job, together: bool) -> list[Job]:
    """A job for each of the inputs of `first`, in a subfolder of its own; or just that one, for one recording."""
    if together or len(first.inputs) == 1:
        return [replace(first, inputs=_in_order(first.inputs))]
    paths = list(dict.fromkeys(first.inputs))
    names = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    # Compared without case, as some file systems do.
    uses = Counter(name.casefold() for name in names)
    taken = {name for name, count in uses.items() if count == 1}
    jobs: list[Job] = []
    for path, name in zip(paths, names, strict=True):
        if uses[name.casefold()] > 1 or name in (".", ".."):
            name = f"{path.resolve().parent.name}-{name}"
            while name.casefold() in taken:
                name += f"-{path.suffix[1:] or len(jobs) + 1}"
            taken.add(name.casefold())
        jobs.append(replace(first, inputs=(path,), folder=first.folder / name, protected=tuple(paths)))
    return jobs


def _in_order(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """A shell's mic*.wav puts mic10 before mic2, and in most locales before mic1. Any other order was meant."""
    names = list(map(str, paths))
    from_a_shell = names in (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return tuple(sorted(paths, key=by_number)) if from_a_shell and numbered else paths


def seem_one_recording(paths: Sequence[Path]) -> bool:
    """Whether the files are all mono, and equally long."""
    try:
        forms = [sf.info(os.fsencode(path)) for path in paths if path.is_file()]
    except (sf.LibsndfileError, TypeError):
        return False
    return len(forms) == len(paths) and all((form.channels, form.frames) == (1, forms[0].frames) for form in forms)


def run_jobs(jobs: Sequence[Job], workers: int, progress: Callable[[float], None]) -> Iterator[Outcome]:
    """Each job's outcome, as it ends."""
    workers = min(workers, len(jobs))
    if workers == 1:
        for number, job in enumerate(jobs):
            yield _try_job(job, lambda done, number=number: progress((number + done) / len(jobs)))  # type: ignore[misc]
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        try:
            # Inherited, so that Ctrl-C gets no traceback from a worker that is starting or idle.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            futures = {pool.submit(_work, job, max(1, thread_count() // workers)): job for job in jobs}
            signal.signal(signal.SIGINT, handler)
            for number, future in enumerate(as_completed(futures), 1):
                progress(number / len(jobs))
                error = future.exception()
                yield _failure(futures[future], error) if error else future.result()
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _work(job: Job, threads: int) -> Outcome:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    with tidy_on_stop():
        return _try_job(job)


def _try_job(job: Job, progress: Callable[[float], None] = lambda done: None) -> Outcome:
    """Whatever goes wrong with one file must not stop the others."""
    try:
        return run_job(job, progress)
    except Exception as error:
        return _failure(job, error)


def _failure(job: Job, error: BaseException) -> Outcome:
    message = str(error) if isinstance(error, RtbssError) else f"{type(error).__name__}: {error}"
    return Outcome(job, error=message if str(job.inputs[0]) in message else f"{job.inputs[0]}: {message}")
