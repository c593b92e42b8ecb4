"""Progress while numba compiles."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event


class _Compiling(event.Listener):
    """Reports progress after each function that is compiled. Their number is not known, so it nears 1."""

    def __init__(self, progress: Callable[[float], None]) -> None:
        self._progress, self._left = progress, 1.0

    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        self._left *= 0.975
        self._progress(1 - self._left)


def reporting_compilation(progress: Callable[[float], None]) -> AbstractContextManager[None]:
    return event.install_listener("numba:compile", _Compiling(progress))
