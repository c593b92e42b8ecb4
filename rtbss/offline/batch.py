"""Several recordings, each into a folder of its own: one at a time, or several at once."""

import multiprocessing
import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import soundfile as sf

from rtbss.dsp.threads import thread_count
from rtbss.errors import RtbssError
from rtbss.offline.separate import Outcome
from rtbss.signals import tidy_on_stop

Separate = Callable[..., Outcome]  # `separate_files`, with all given but the inputs, the folder and `progress`


def subfolders(paths: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Each input's own subfolder of `folder`."""
    paths = list(dict.fromkeys(paths))
    names = [Path(os.path.abspath(path)).name if path.is_dir() else path.stem for path in paths]  # noqa: PTH100
    # Compared without case, as some file systems do.
    uses = Counter(name.casefold() for name in names)
    taken = {name for name, count in uses.items() if count == 1}
    folders: dict[Path, Path] = {}
    for path, name in zip(paths, names, strict=True):
        if uses[name.casefold()] > 1 or name in (".", ".."):
            name = f"{path.resolve().parent.name}-{name}"
            while name.casefold() in taken:
                name += f"-{path.suffix[1:] or len(folders) + 1}"
            taken.add(name.casefold())
        folders[path] = folder / name
    return folders


def seem_one_recording(paths: Sequence[Path]) -> bool:
    """Whether the files are all mono, and equally long."""
    try:
        forms = [sf.info(os.fsencode(path)) for path in paths if path.is_file()]
    except sf.LibsndfileError, TypeError:
        return False
    return len(forms) == len(paths) and all((form.channels, form.frames) == (1, forms[0].frames) for form in forms)


def separate_each(
    separate: Separate, folders: Mapping[Path, Path], workers: int, progress: Callable[[float], None]
) -> Iterator[tuple[Path, Outcome | str]]:
    """Each input of `folders` as it ends, with its outcome or the line that says why it failed."""
    workers, separate = min(workers, len(folders)), partial(separate, protected=tuple(folders))
    if workers == 1:
        for number, (path, folder) in enumerate(folders.items()):
            share = partial(separate, progress=lambda done, number=number: progress((number + done) / len(folders)))
            yield path, _attempt(share, path, folder)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        try:
            # Inherited, so that Ctrl-C gets no traceback from a worker that is starting or idle.
            handler, threads = signal.signal(signal.SIGINT, signal.SIG_IGN), max(1, thread_count() // workers)
            futures = {pool.submit(_work, separate, path, folder, threads): path for path, folder in folders.items()}
            signal.signal(signal.SIGINT, handler)
            for number, future in enumerate(as_completed(futures), 1):
                progress(number / len(folders))
                path, error = futures[future], future.exception()
                yield path, _failure(path, error) if error else future.result()
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _work(separate: Separate, path: Path, folder: Path, threads: int) -> Outcome | str:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    with tidy_on_stop():
        return _attempt(separate, path, folder)


def _attempt(separate: Separate, path: Path, folder: Path) -> Outcome | str:
    """Whatever goes wrong with one file must not stop the others."""
    try:
        return separate([path], folder)
    except Exception as error:
        return _failure(path, error)


def _failure(path: Path, error: BaseException) -> str:
    message = str(error) if isinstance(error, RtbssError) else f"{type(error).__name__}: {error}"
    return message if str(path) in message else f"{path}: {message}"
