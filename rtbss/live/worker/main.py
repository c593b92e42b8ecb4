"""The engine's process. `rtbss.live.worker.process` starts it, and speaks to it over its standard streams."""

import gc
import os
import signal
import sys
import traceback
from contextlib import ExitStack
from typing import NoReturn

from rtbss.errors import RtbssError
from rtbss.live.plan import Plan
from rtbss.live.worker import wire
from rtbss.live.worker.link import Link
from rtbss.live.worker.loop import Worker
from rtbss.signals import stop_signals


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which decides
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, a library that looks at standard input as it loads would wait behind the read of the messages.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a library prints must not get among the messages
    sys.setswitchinterval(0.0005)  # a callback waits this long for the GIL
    gc.set_threshold(700, 10, 1000)  # full collections only slow the imports that are to come
    message = wire.receive(incoming)
    if message is None:
        os._exit(1)
    link = Link(incoming, outgoing)
    for number in stop_signals() - {signal.SIGINT}:
        signal.signal(number, lambda *_: link.stopping.set())
    failure = None
    try:
        with ExitStack() as stack:
            Worker(Plan(**message[1]), link, stack).run()
    except RtbssError as error:
        failure = error
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        failure = RtbssError(f"the engine failed in {place.name}, line {place.lineno}: {error!r}")
    try:
        link.finish(failure)
    finally:
        os._exit(0)  # PortAudio's own exit handler hangs on a dead server
