"""What the user wants to hear, and the commands that bring the engine's mix into line with it."""

from PyQt5.QtCore import QObject, pyqtSignal

from rtbss.live.session import Session
from rtbss.results import Snapshot


class Monitor(QObject):
    """While `everyone` is off only a solo sounds, so that a live array does not howl through the loudspeakers."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.everyone = self.raw = False
        self.solo: set[int] = set()
        self.muted: set[int] = set()
        self.gains: dict[int, float] = {}
        self._holders: dict[int, int] = {}  # slot: id
        self._kept: dict[int, tuple[bool, float]] = {}  # mute and gain, by the id of someone who has no slot now
        self._session: Session | None = None
        self._slots = 0
        self._sent: dict[tuple[object, ...], object] = {}

    @property
    def has_output(self) -> bool:
        return self._session is not None and self._session.plan.monitor is not None

    def attach(self, session: Session | None, slots: int = 0) -> None:
        """A session starts with its plan's mix. What is sent now holds from its first sample."""
        self._session, self._slots, self._sent, self.raw = session, slots, {}, False
        if session:
            self._holders, self._kept = {}, {}
            self.solo, self.muted, self.gains = set(session.plan.solo), set(session.plan.mute), dict(session.plan.gains)
        self._send()

    def pick(self, slot: int) -> None:
        """Hear only this slot; picked again, go back to what was heard before."""
        self.solo, self.raw = set() if self.solo == {slot} and not self.raw else {slot}, False
        self._send()

    def set_solo(self, slot: int, on: bool) -> None:
        (self.solo.add if on else self.solo.discard)(slot)
        self._send()

    def set_mute(self, slot: int, on: bool) -> None:
        (self.muted.add if on else self.muted.discard)(slot)
        if on:
            self.solo.discard(slot)
        self._send()

    def set_gain(self, slot: int, db: float) -> None:
        self.gains[slot] = db
        self._send()

    def set_everyone(self, on: bool) -> None:
        self.everyone, self.solo, self.raw = on, set(), False
        self._send()

    def set_raw(self, on: bool) -> None:
        self.raw = on
        self.everyone |= not self.solo  # so that switching back is to the separated sound, not to silence
        self._send()

    def follow(self, snapshot: Snapshot) -> None:
        """Solo, mute and gain belong to the person: they go with them to another slot, and through a merge."""
        holders, merged_into = {source.slot: source.id for source in snapshot.sources}, dict(snapshot.merges)
        if holders == self._holders and not merged_into:
            return
        soloed = set()
        for slot, id in self._holders.items():
            if slot in self.solo:
                soloed.add(merged_into.get(id, id))
            if slot in self.muted or self.gains.get(slot):
                self._kept[id] = slot in self.muted, self.gains.get(slot, 0.0)
            self.solo.discard(slot)
            self.muted.discard(slot)
            self.gains.pop(slot, None)
        for id, into in merged_into.items():
            if id in self._kept:
                self._kept.setdefault(into, self._kept.pop(id))
        for slot, id in holders.items():
            if id in soloed:
                self.solo.add(slot)
            if id in self._kept:
                muted, self.gains[slot] = self._kept.pop(id)
                self.muted |= {slot} if muted else set()
        self._holders = holders
        self._send()

    def _send(self) -> None:
        wanted: dict[tuple[object, ...], object] = {("raw",): self.raw}
        for slot in range(1, self._slots + 1):
            wanted["mute", slot] = slot in self.muted or not self.everyone
            wanted["solo", slot] = slot in self.solo
            wanted["gain", slot] = self.gains.get(slot, 0.0)
        for key, value in wanted.items():
            if self.has_output and value != self._sent.get(key):
                getattr(self._session, str(key[0]))(*key[1:], value)
        self._sent = wanted
        self.changed.emit()
