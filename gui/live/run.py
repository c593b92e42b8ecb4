"""The engine process behind the window: starting it, swapping it for another, and ending it."""

from dataclasses import replace
from pathlib import Path

from PyQt5.QtCore import QObject, pyqtSignal

from rtbss.errors import DeviceError, RtbssError
from rtbss.live.events import EventFeed
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.status import Notice, Status, Update
from rtbss.results import Snapshot

from .monitor import Monitor
from .people import People


class Run(QObject):
    """Nothing here waits for the engine but `close`."""

    began = pyqtSignal()
    told = pyqtSignal(Notice)

    def __init__(self) -> None:
        super().__init__()
        self.monitor, self.people = Monitor(), People()
        self.session: Session | None = None
        self.feed: EventFeed | None = None  # it outlasts its session, for the last captions
        self.status = Status("ended")
        self.last_written: Path | None = None  # a recording, or an output folder
        self._next: Plan | None = None
        self._unheard: DeviceError | None = None  # why this run has no output, until it is known to work without

    @property
    def is_writing(self) -> bool:
        """Whether starting again would cut files short."""
        return self.session is not None and bool(self.status.recording or self.session.plan.folder)

    def start(self, plan: Plan) -> None:
        """A run that is under way ends first, since it holds the sound cards."""
        self._unheard = None
        if self.session:
            self._next = plan
            self.session.stop()
        else:
            self._launch(plan)

    def stop(self) -> None:
        self._next = None
        if self.session:
            self.session.stop()

    def close(self) -> None:
        self._next = None
        if self.feed:
            self.feed.close()
        if self.session:
            self.session.close()

    def rename(self, source: int, name: str) -> None:
        self.people.rename(source, name)
        if self.session:
            self.session.name(source, name or None)

    def reset(self) -> None:
        self.people.forget()
        if self.session:
            self.session.reset()

    def take(self, snapshot: Snapshot) -> Snapshot:
        """Returns it with the typed names."""
        self.monitor.follow(snapshot)
        status, age = self.status, self.status.time - snapshot.time
        places = (self.session and self.session.plan.file, status.position), (status.recording, status.recorded)
        return self.people.take(snapshot, {Path(path).absolute(): time - age for path, time in places if path})

    def poll(self) -> Update:
        if (session := self.session) is None:
            return Update(self.status)
        update = session.poll()
        self.status = status = update.status
        update = replace(update, snapshots=tuple(map(self.take, update.snapshots)))
        if written := status.recording or (status.time and session.plan.folder):
            self.last_written = Path(written)
        if status.time and self._unheard:
            self.told.emit(Notice("warning", f"Nothing can be heard: {self._unheard}"))
            self._unheard = None
        for notice in update.notices:
            self.told.emit(notice)
        if status.state == "ended":
            self._follow_end(session)
        return update if self.session in (session, None) else Update(self.status)

    def _follow_end(self, ended: Session) -> None:
        following, self._next, self.session = self._next, None, None
        self.monitor.attach(None)
        if following is None and isinstance(ended.error, DeviceError) and ended.plan.monitor and not self.status.time:
            self._unheard = ended.error  # a missing loudspeaker is no reason to show nothing
            following = replace(ended.plan, monitor=None)
        elif ended.error:
            self.told.emit(Notice("error", str(ended.error)))
        if following:
            self._launch(following)

    def _launch(self, plan: Plan) -> None:
        try:
            slots = plan.engine_settings().outputs
            self.session = Session(replace(plan, pieces=True))  # so that captions can begin at any time
        except (RtbssError, OSError) as error:
            self.status = Status("ended")
            self.told.emit(Notice("error", str(error)))
            return
        self.status = Status()
        self.people.clear()
        if self.feed:
            self.feed.close()
        self.feed = EventFeed(self.session)
        self.monitor.attach(self.session, slots)
        self.began.emit()
