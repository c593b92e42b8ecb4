"""A live session, and the commands that steer it."""

from pathlib import Path

from rtbss.live.plan import PathName
from rtbss.live.worker.process import EngineProcess


class Session(EngineProcess):
    """Use it in a `with`. `poll`, `pieces`, `stop`, `cancel`, `wait` and `close` are those of `EngineProcess`.

    Commands may be sent at any time; their effect shows in `Status`.
    """

    def solo(self, slot: int, on: bool = True) -> None:
        """Solo, mute, gain and raw act on the monitor mix alone. Slots count from 1."""
        self._command("solo", slot=slot, on=on)

    def mute(self, slot: int, on: bool = True) -> None:
        self._command("mute", slot=slot, on=on)

    def gain(self, slot: int, db: float) -> None:
        self._command("gain", slot=slot, db=db)

    def raw(self, on: bool = True) -> None:
        """Hear the first microphone in place of the mix, at the same delay."""
        self._command("raw", on=on)

    def focus(self, source: int | None) -> None:
        """Put the source that has this id, or nobody, on the virtual microphone `rtbss_focus`."""
        self._command("focus", source=source)

    def focus_microphone(self, on: bool = True) -> None:
        """Make or remove that microphone. An error notice tells if the system cannot."""
        self._command("focus_microphone", on=on)

    def freeze(self, on: bool = True) -> None:
        """Stop learning, and keep the present filters."""
        self._command("freeze", on=on)

    def reset(self) -> None:
        """Forget every source."""
        self._command("reset")

    def name(self, source: int, name: str | None) -> None:
        """Name the source that has this id, in later snapshots and in the files."""
        self._command("name", source=source, name=name)

    def enrol(self, source: int, name: str, model: PathName) -> None:
        """Learn this source's voice, and add it to the speaker model in a file. A notice tells how it went."""
        self._command("enrol", source=source, name=name, model=str(Path(model).absolute()))

    def record(self, folder: PathName | None) -> None:
        """Start recording into a new folder; None stops."""
        self._command("record", folder=None if folder is None else str(Path(folder).absolute()))

    def pause(self, on: bool = True) -> None:
        """Pause, seek and loop apply to files. Playing on from the end starts again."""
        self._command("pause", on=on)

    def seek(self, seconds: float) -> None:
        self._command("seek", seconds=seconds)

    def loop(self, on: bool = True) -> None:
        self._command("loop", on=on)
