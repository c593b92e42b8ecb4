"""The engine process behind the window: starting it, swapping it for another, and ending it."""

from dataclasses import replace
from pathlib import Path

from PyQt5.QtCore import QObject, pyqtSignal

from rtbss.errors import DeviceError, RtbssError
from rtbss.io.recording import is_recording, open_recording
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.status import Notice, Status, Update
from rtbss.settings import Settings

from .monitor import Monitor


class Run(QObject):
    """Nothing here waits for the engine but `close`."""

    began = pyqtSignal()
    told = pyqtSignal(Notice)

    def __init__(self) -> None:
        super().__init__()
        self.monitor = Monitor()
        self.session: Session | None = None
        self.status = Status("ended")
        self.names: dict[int, str] = {}  # typed by the user, by source id
        self.last_recording: Path | None = None
        self._next: Plan | None = None
        self._unheard: DeviceError | None = None  # why this run has no output, until it is known to work without
        self._straight = False  # the input has been played from its start with nothing changed
        self._straight_ids: set[int] = set()
        self._file: object = None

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
        if self.session:
            self.session.close()

    def rename(self, source: int, name: str) -> None:
        self.names[source] = name
        if self.session:
            self.session.name(source, name or None)

    def reset(self) -> None:
        self._straight = False
        if self.session:
            self.session.reset()

    def names_for(self, file: Path) -> dict[int, str]:
        """The typed names that hold for a fresh pass over `file`: after a seek or a reset, ids come out otherwise."""
        ids = self._straight_ids if file == self._file else set()
        return {source: name for source, name in self.names.items() if name and source in ids}

    def poll(self) -> Update:
        if (session := self.session) is None:
            return Update(self.status)
        update = session.poll()
        self.status = status = update.status
        self._straight &= abs(status.position - status.time) < 0.01 and not status.controls.frozen
        if self._straight:
            self._straight_ids.update(source.id for snapshot in update.snapshots for source in snapshot.sources)
        if status.recording:
            self.last_recording = Path(status.recording)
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
            slots = _slots(plan)
            self.session = Session(plan)
        except (RtbssError, OSError) as error:
            self.status = Status("ended")
            self.told.emit(Notice("error", str(error)))
            return
        self.status, self.names, self._file = Status(), {}, plan.file
        self._straight, self._straight_ids = plan.file is not None, set()
        self.monitor.attach(self.session, slots)
        self.began.emit()


def _slots(plan: Plan) -> int:
    if plan.file is not None and is_recording(Path(plan.file)):
        with open_recording(Path(plan.file)) as recording:
            return Settings(**recording.settings | plan.settings).slots
    return Settings(**plan.settings).slots
