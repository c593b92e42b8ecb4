"""The live path in real time, on a private PipeWire server. Run each on an idle machine.

python -m benchmarks.live_card scene SCENE    a scene through the card, against its result from the file
python -m benchmarks.live_card soak           ten minutes of 8 channels at 48 kHz
python -m benchmarks.live_card delay          microphone-to-output delay, by clicks
"""

import os
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from benchmarks.scoring import gains, load_scene
from rtbss.io.recording import open_recording
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from tests.support import scenes
from tests.support.card import Card, until
from tests.support.command import read_sources
from tests.support.live import aligned, lag, running, separated

app = typer.Typer(add_completion=False)
COMPILING_SECONDS = 300


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@app.command()
def scene(folder: Path, quantum: int = 256, buffer: int = 8) -> None:
    room = load_scene(folder)
    from_file = gains(room.mix, room.references, separated(room.mix, room.rate)).mean()
    with Card(room.mix.shape[1], room.rate, quantum) as card, tempfile.TemporaryDirectory() as out:
        with running("live", "--input", "test_mic", "--output", "test_spk", "-o", out, "--buffer", buffer) as live:
            until(lambda: "channels at" in live.said(), COMPILING_SECONDS)
            with card.capture() as played, card.capture("mic.monitor") as offered:
                time.sleep(2)
                card.play(room.mix).wait()
                time.sleep(1)
            live.send_signal(signal.SIGINT)
            live.wait()
        whole = np.array_equal(aligned(offered(), room.mix.sum(1)), room.mix)
        files, captured = aligned(read_sources(Path(out)), room.references.sum(1)), played()
    results = {"files": files, "output card": aligned(captured, files.sum(1))}
    # One skipped cycle shifts all that follows, which a single alignment scores as ruin.
    seconds = np.array_split(files.sum(1), round(room.seconds))
    results["output card, aligned each second"] = np.vstack([aligned(captured, second) for second in seconds])
    print(f"{room.name}: gain {from_file:.2f} dB from the file" + ("" if whole else "; the server skipped a cycle"))
    for name, outputs in results.items():
        print(f"  live, {name}: {gains(room.mix, room.references, outputs).mean():.2f} dB")


@app.command()
def soak(minutes: float = 10, quantum: int = 2048) -> None:
    """Frames are counted twice: by the session, and by comparing its recording with what was played."""
    rate = 48000
    room = scenes.scene(3, 20, 8, rate=rate).mix
    with Card(8, rate, quantum) as card, tempfile.TemporaryDirectory() as folder:
        raw, passes = Path(folder, "raw"), round(minutes * 3)
        with Session(Plan("test_mic", output="test_spk", folder=Path(folder, "out"), record=raw)) as session:
            until(lambda: session.status.time, COMPILING_SECONDS)
            before, began = processor_seconds(session.pid), time.monotonic()
            card.play(room, times=passes).wait()
            time.sleep(1)
            share = (processor_seconds(session.pid) - before) / (time.monotonic() - began)
        with open_recording(raw) as recording:
            start = lag(room[:rate, 0], recording.audio.read(0, 20 * rate)[:, 0])
            sheds = sum(event["type"] == "shed" and event["on"] for event in recording.events)
            # Cycles of silence that the server put in are no fault of the session's.
            blocks = (block[block.any(1)] for block in recording.audio.blocks(10 * rate))
            kept = sum(map(len, blocks))
            exact = sum(
                np.array_equal(recording.audio.read(at, at + len(room)), room)
                for at in range(start, recording.audio.length - len(room), len(room))
            )
    status = session.status
    print(f"{status.time:.0f} s: {status.lost_frames} frames lost by the clock, {passes * len(room) - kept} by count")
    print(f"  {exact} of {passes} passes in place and equal to the bit; learning was shed {sheds} times")
    print(f"  output: {status.dropouts} dropouts, {status.late_frames} late frames; {share:.0%} of a core")


@app.command()
def delay(seconds: int = 60, rate: int = 48000, quantum: int = 256) -> None:
    """Clicks ride on two talkers. A third card hears the input and the monitor's raw switch side by side."""
    audio = np.resize(0.2 * scenes.scene(2, 20, rate=rate).mix, (seconds * rate, 4))
    audio[rate // 2 :: rate // 2, 0] = 0.9
    with Card(4, rate, quantum) as card:
        card.tap()
        with Session(Plan("test_mic", monitor="test_spk")) as session, card.capture("tap.monitor") as heard:
            session.raw()
            until(lambda: session.status.time > 2, COMPILING_SECONDS)
            before = processor_seconds(session.pid)
            card.play(audio).wait()
            share = (processor_seconds(session.pid) - before) / seconds
        went_in, came_out = (np.flatnonzero(np.diff(1 * (channel > 0.45)) > 0) for channel in heard().T)
    delays = 1000 * (came_out - went_in[np.searchsorted(went_in, came_out) - 1]) / rate
    first, last = np.median(delays[:10]), np.median(delays[-10:])
    print(f"{rate} Hz, server cycle {1000 * quantum / rate:.1f} ms: {len(came_out)} of {len(went_in)} clicks")
    print(f"  delay {np.median(delays):.1f} ms; at first {first:.1f}, at last {last:.1f}, at most {delays.max():.1f}")
    print(f"  {session.status.dropouts} dropouts; {share:.0%} of a core")


if __name__ == "__main__":
    app()
