"""The review: what each command does to an output folder, and each frame's drawing."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QAction

from rtbss.errors import DeviceError, RtbssError
from rtbss.live.plan import Plan, dated_folder
from rtbss.meeting.edit import Edit, Name
from rtbss.meeting.folder import Meeting, Source, read_meeting

from ..commands import SKIP_SECONDS, Commands
from ..preferences import Preferences
from ..transcript import Line
from ..view import View
from .jobs import Job, Jobs
from .lane import source_colour, source_name
from .page import ReviewPage
from .player import Player
from .span import Span
from .waveforms import Waveforms

LIVE_ONLY = ("latency_ms", "linear", "focus")  # how the user listened, which the tracks for review do not follow
ZOOM_FACTOR = 2.0
_DOING = {"Merge": "Merging", "Drop": "Dropping", "Name": "Renaming", "Move": "Moving"}


class ReviewView(View):
    emptied = pyqtSignal()  # the separation that it was opened for has come to nothing

    def __init__(self, commands: Commands, preferences: Preferences) -> None:
        super().__init__()
        self._commands, self._preferences = commands, preferences
        self.meeting: Meeting | None = None
        self.player: Player | None = None
        self.title = ""
        self.span, self.waveforms, self.jobs = Span(), Waveforms(), Jobs()
        self.page = ReviewPage(self, commands, preferences, self.span, self.waveforms, self.jobs)
        self._unread = 0
        self._connect()

    def open(self, folder: Path) -> None:
        self._show(read_meeting(folder.absolute()), is_new=True)

    def separate(self, plan: Plan, heard: Sequence[object]) -> Path:
        """Separate the whole of the plan's file by `auto`, into a new folder. It opens when it is done.

        `heard` is for `names_by_turns`.
        """
        file, settings = Path(plan.file or ""), plan.as_json()["settings"]
        folder = dated_folder(Path(self._preferences.recordings), f"{file.stem[:60]}-tracks")
        arguments: dict[str, object] = {"input": file, "rate": plan.rate, "names": plan.names, "heard": heard}
        arguments["settings"] = {name: value for name, value in settings.items() if name not in LIVE_ONLY}
        self.clear()
        self.title = file.name
        self.jobs.add(Job("separate", "Separating", folder, arguments))
        return folder

    def export(self, folder: Path, parent: Path) -> None:
        out = dated_folder(parent, f"{Path(self.title).stem[:60]}-export")
        self.jobs.add(Job("export", "Exporting", folder, {"out": out, "format": self._preferences.export_format}))

    def edit(self, edit: Edit) -> None:
        if self.meeting:
            kind = type(edit).__name__
            arguments = {"kind": kind, "fields": asdict(edit)}
            self.jobs.add(Job("edit", _DOING[kind], self.meeting.folder, arguments, not isinstance(edit, Name)))
            self._show_names()

    def play(self, seconds: float) -> None:
        if self.meeting is None or self._audio_is_moving:
            return
        self.span.reveal(seconds)
        self.span.move_playhead(seconds)
        if self.player is None:
            if not self._preferences.output:
                raise DeviceError("Nothing can be heard while the Output is None.")
            self.player = Player(self.meeting, self._preferences.output, self._preferences.buffer_ms / 1000)
            self._mix()
        self.player.play_from(seconds)

    def pause(self) -> None:
        if player := self.player:
            self.player = None
            player.close()

    def clear(self) -> None:
        """Finish any edit, cancel any other job, and let go of the folder."""
        self.meeting, self.title = None, ""
        self.pause()
        self.waveforms.halt()
        self.jobs.close()

    def frame(self) -> None:
        if self.player:
            self.attempt(self._follow_player, self.player)
        self.waveforms.in_view = self.span.time_at(0.5)
        if self._unread != (unread := self.waveforms.unread):
            self._unread = unread
            self.page.lanes.update()
        self.page.lanes.can_change_audio = not self.jobs.queue
        self.page.show_state(self.meeting, self.title)

    def show_commands(self) -> set[QAction]:
        commands, meeting, lanes, span = self._commands, self.meeting, self.page.lanes, self.span
        commands.show_playing(self.player is not None)
        if meeting is None:
            return set(self.handlers)
        commands.raw.setChecked(lanes.raw)
        commands.everyone.setChecked(not lanes.raw and lanes.heard >= meeting.sources.keys())
        commands.show_undo(meeting.last_edit)
        needs = (
            (not self._audio_is_moving, (commands.play,)),
            (not self.jobs.queue, (commands.undo, commands.transcribe)),
            (meeting.last_edit, (commands.undo,)),
            (meeting.sources, (commands.transcribe,)),
            (span.seconds < span.duration, (commands.zoom_out, commands.zoom_all)),
        )
        return {action for met, actions in needs if not met for action in actions}

    @property
    def _audio_is_moving(self) -> bool:
        return any(job.moves_audio for job in self.jobs.queue)

    def _connect(self) -> None:
        commands, span, lanes = self._commands, self.span, self.page.lanes
        self.handlers = {
            commands.play: lambda _: self.pause() if self.player else self.play(span.playhead % span.duration),
            commands.back: lambda _: self._seek(span.playhead - SKIP_SECONDS),
            commands.forward: lambda _: self._seek(span.playhead + SKIP_SECONDS),
            commands.everyone: lambda _: lanes.hear_everyone(),
            commands.raw: lanes.set_raw,
            commands.zoom_in: lambda _: span.zoom(ZOOM_FACTOR),
            commands.zoom_out: lambda _: span.zoom(1 / ZOOM_FACTOR),
            commands.zoom_all: lambda _: span.show_all(),
            commands.undo: lambda _: self._undo(),
            commands.transcribe: lambda _: self._transcribe(),
        }
        for id, action in enumerate(commands.talkers, 1):
            self.handlers[action] = lambda _, id=id: lanes.pick(id)  # type: ignore[misc]
        for clicked in (lanes.clicked, self.page.transcript.sought):
            clicked.connect(lambda seconds: self.attempt(self.play, seconds))
        lanes.ruler.sought.connect(self._seek)
        lanes.edited.connect(self.edit)
        lanes.mixed.connect(self._mix)
        self.page.output.activated.connect(lambda _: self.pause())
        self.jobs.told.connect(self.told)
        self.jobs.began.connect(self._release_files)
        self.jobs.ended.connect(lambda job, done: self.attempt(self._follow_job, job, done))

    def _show(self, meeting: Meeting, *, is_new: bool) -> None:
        meeting = replace(meeting, tracks=())  # an hour's would lengthen every garbage collection
        self.waveforms.load(meeting)  # first, as it may refuse
        if is_new:
            self.pause()
            self.title = self.title if self.meeting is None and self.title else meeting.folder.resolve().name or "/"
            self._preferences.reviewed = str(meeting.folder)
            self.span.duration, self.span.playhead, self.span.selection = meeting.seconds, 0.0, None
            self.span.show_all()
        self.meeting = meeting
        if self._audio_is_moving:
            self.waveforms.halt()
        self.page.lanes.show_meeting(self.meeting, is_new=is_new)
        self._show_names()

    def _show_names(self) -> None:
        """A typed name shows at once, while its edit is still to be written."""
        assert self.meeting
        sources = dict(self.meeting.sources)
        for name in (job.arguments["fields"] for job in self.jobs.queue if job.arguments.get("kind") == "Name"):
            if name["id"] in sources:
                sources[name["id"]] = replace(sources[name["id"]], name=name["name"])
        for id, source in sources.items():
            self.page.lanes.by_id[id].head.show_name(source)
        sentences = self.meeting.transcript.sentences if self.meeting.transcript else ()
        looks = {id: (source_name(sources.get(id, Source(id))), source_colour(id)) for id in {s.id for s in sentences}}
        self.page.transcript.show_lines([Line(s.start, s.stop, *looks[s.id], s.text) for s in sentences])

    def _release_files(self, job: Job) -> None:
        if job.moves_audio:
            self.pause()
            self.waveforms.halt()
            self.span.select(None)

    def _follow_job(self, job: Job, done: bool) -> None:
        if not self.title:  # the review is being closed
            return
        if job.name == "separate" and not done:
            self.emptied.emit()
        elif job.name != "export":
            self._show(read_meeting(job.folder), is_new=job.name == "separate")

    def _follow_player(self, player: Player) -> None:
        try:
            player.peak = max(player.peak, self.waveforms.peak)
            self.span.move_playhead(min(player.position(), self.span.duration))
        except RtbssError:
            self.pause()
            raise
        if self.span.playhead == self.span.duration:
            self.pause()

    def _mix(self) -> None:
        if self.player:
            self.player.heard, self.player.peak = self.page.lanes.heard, max(self.player.peak, self.waveforms.peak)

    def _seek(self, seconds: float) -> None:
        seconds = min(max(seconds, 0.0), self.span.duration)
        self.span.move_playhead(seconds)
        if self.player:
            self.player.play_from(seconds)

    def _undo(self) -> None:
        if self.meeting:
            self.jobs.add(Job("undo", "Undoing", self.meeting.folder, moves_audio=True))

    def _transcribe(self) -> None:
        if self.meeting:
            arguments = {"model": self._preferences.model, "language": self._preferences.language or None}
            self.jobs.add(Job("transcribe", "Transcribing", self.meeting.folder, arguments))
