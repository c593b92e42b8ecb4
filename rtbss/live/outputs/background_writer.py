"""Keeps slow disks, pipes and sockets off the audio path."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any


class BackgroundWriter:
    """Runs calls in order on a thread of its own. After one fails, `error` is set and the rest are dropped.

    `limit` bounds the summed weight of what waits. At the limit a `blocking` writer makes the caller wait, and any
    other refuses the call.
    """

    def __init__(self, limit: float, *, blocking: bool = False) -> None:
        self.error: Exception | None = None
        self._limit, self._blocking = limit, blocking
        self._calls: deque[tuple[Callable[[], Any], float]] = deque()
        self._load = 0.0
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def put(self, weight: float, function: Callable[..., Any], *arguments: Any) -> bool:
        """Queue a call, and say whether it was taken. One of no weight always has room."""
        with self._changed:
            while weight and self._load >= self._limit and not self.error:
                if not self._blocking:
                    return False
                self._changed.wait()
            if self.error or self._closed:
                return False
            self._calls.append((partial(function, *arguments), weight))
            self._load += weight
            self._changed.notify_all()
        return True

    def close(self, last: Callable[[], Any] = lambda: None) -> None:
        """Take no more calls. `last` runs after those that wait, even if one has failed."""
        with self._changed:
            if not self._closed:
                self._closed, self._last = True, last
                self._changed.notify_all()

    def abandon(self) -> None:
        """Give up on a call that is stuck, and release whoever waits for room."""
        with self._changed:
            self.error = self.error or TimeoutError("abandoned")
            self._changed.notify_all()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for a closed writer to finish, and say whether it has."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._calls or self._closed)
                if not self._calls:
                    break
                call, weight = self._calls[0]
            if not self.error:
                self._attempt(call)
            with self._changed:
                self._calls.popleft()
                self._load = self._load - weight if self._calls else 0.0
                self._changed.notify_all()
        self._attempt(self._last)

    def _attempt(self, call: Callable[[], Any]) -> None:
        try:
            call()
        except Exception as error:  # carried to the owner, who reports it
            self.error = self.error or error
