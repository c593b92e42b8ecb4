"""The small parts of a session, each by itself."""

import io
import queue
import socket
import threading
import time

import numpy as np
import pytest

from rtbss.cli.status import Display
from rtbss.errors import InputError
from rtbss.live.inputs import device
from rtbss.live.inputs.pipe import PipeInput
from rtbss.live.outputs import disk
from rtbss.live.outputs.mixer import Mixer, changed
from rtbss.live.outputs.odas import Client, OdasSink, OdasSlots
from rtbss.live.plan import Plan
from rtbss.live.status import Controls, Status, Update
from rtbss.live.worker import wire
from rtbss.live.worker.load import LoadShedder
from rtbss.results import Detail, Piece, Snapshot, SourceState
from tests.support.card import until


def test_a_snapshot_crosses_the_wire_whole_and_a_torn_message_is_the_end():
    responses = (np.arange(6).reshape(1, 2, 3) * 1j).astype(np.complex64)
    detail = Detail(np.arange(3.0), 0.064, np.ones((1, 3), np.float16), np.zeros((0, 2, 3)), responses[:, ::-1])
    snapshot = Snapshot(1.5, (SourceState(3, 1, np.float32(0.5), name="Zoë\n"),), (1, 2), {3: "dead"}, ("a",), detail)
    pipe = io.BytesIO()
    wire.send(pipe, wire.encode("snapshot", snapshot))
    kind, copy = wire.receive(io.BytesIO(pipe.getvalue()))
    assert (kind, copy) == ("snapshot", snapshot)
    assert np.array_equal(copy.detail.responses, responses[:, ::-1])
    assert wire.receive(io.BytesIO(pipe.getvalue()[:-1])) is None


def test_frames_that_overflow_the_ring_are_counted_at_their_place():
    source, blocks, found = device.DeviceInput("device", 1000, 1), 0, []

    def capture(count):
        nonlocal blocks
        for _ in range(count):
            source.take(np.full((100, 1), blocks), blocks / 10)
            blocks += 1

    capture(95)  # the ring holds 80
    found += list(source.read(1000)[::100, 0])
    capture(2)
    while source.unread:
        found += source.events() + list(source.read(3000)[::100, 0])
    assert found == [*range(80), {"type": "dropout", "frames": 1500}, 95, 96]


def test_piped_samples_may_be_split_anywhere_but_not_be_a_wav_file():
    chunks, data = queue.Queue(), np.int16([1, -2, 3, -32768]).tobytes()
    for chunk in (data[:3], data[3:5], data[5:], b""):
        chunks.put(chunk)
    plan = Plan("-", input_rate=8000, input_channels=2)
    source = PipeInput(plan, chunks)
    assert (np.vstack([source.read(9) for _ in range(4)]) * 32768).tolist() == [[1, -2], [3, -32768]]
    assert source.ended
    chunks.put(b"RIFF....WAVEfmt ")
    with pytest.raises(InputError, match="is a WAV file"):
        PipeInput(plan, chunks).read(9)


def test_overload_sheds_learning_before_the_ring_fills():
    load, backlog, worst, shed = LoadShedder(), 0.0, 0.0, []
    for step in range(6000):
        busy = 0.01 * (0.3 if load.shedding or step > 4000 else 3.0)
        backlog = max(backlog + busy - 0.01, 0)
        load.update(busy, 0.01, backlog)
        worst = max(worst, backlog)
        shed.append(load.shedding)
    assert worst < device.RING_SECONDS / 4
    assert 0.5 < np.mean(shed[:4000]) < 0.95
    assert not any(shed[4500:])


def test_a_stalled_disk_never_blocks_and_leaves_no_hole(monkeypatch):
    monkeypatch.setattr(disk, "BACKLOG_BYTES", 300)
    moving, written, told = threading.Event(), [], []
    writer = disk.DiskWriter("the recording", False, lambda *notice: told.append(notice))
    for number in range(10):
        writer.put(100, lambda number: moving.wait() and written.append(number), number)
    moving.set()
    until(lambda: len(written) == 3)
    writer.put(100, written.append, 10)
    writer.close(moving.clear)
    until(writer.finished)
    assert written == [0, 1, 2]
    assert told == [("error", "the recording has stopped: the disk is too slow")]


def test_an_absent_or_slow_odas_reader_never_blocks_and_gets_whole_messages():
    told = []
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        client = Client(f"127.0.0.1:{server.getsockname()[1]}", 3, lambda _, text: told.append(text))
        client.send([b"lost"], 1)
        until(lambda: told)
        server.listen()
        time.sleep(1.05)
        for number in range(50):
            client.send([bytes([number]) * 2_000_000], 1)
        client.writer.close(client.disconnect)
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            messages = np.frombuffer(stream.read(), np.uint8).reshape(-1, 2_000_000)
    assert 3 <= len(messages) < 50
    assert (messages == messages[:, :1]).all()
    assert "no reader" in told[0]
    assert sum("too slow" in text for text in told) == 1


def test_a_talker_beyond_the_odas_slots_takes_the_slot_that_has_been_silent_longest():
    slots = OdasSlots(2)
    for now, activities in enumerate([(1, 1), (1, 0), (0, 0, 0), (0, 0, 1), (1, 1, 1)], 1):
        slots.update(Snapshot(now, tuple(SourceState(n, n, value) for n, value in enumerate(activities, 1))))
        assert [source.id for source in slots.sources] == ([1, 2] if now < 4 else [1, 3])


@pytest.mark.parametrize(
    ("command", "level"),
    [
        ({"type": "solo", "slot": 2, "on": True}, 0.2),
        ({"type": "mute", "slot": 2, "on": True}, 0.1),
        ({"type": "gain", "slot": 1, "db": -20}, 0.01 + 0.6 * 0.2),
        ({"type": "raw", "on": True}, 0.7),
    ],
)
def test_the_mix_ramps_to_each_control(command, level):
    before = Controls(gains=(0.0, 0.0))
    after, mixer = changed(before, command), Mixer(16000, before)
    piece = Piece(0, (1, 2), np.full((100, 2), [0.1, 0.2], np.float32), np.full(100, 0.7, np.float32))
    left = np.vstack([mixer.process(piece, controls) for controls in [before] + 5 * [after]])[:, 0]
    assert left[-1] == pytest.approx(level)
    assert np.abs(np.diff(left)).max() < abs(left[-1] - left[0]) / 300


def test_odas_audio_goes_out_a_whole_hop_at_a_time(monkeypatch):
    sent = []
    monkeypatch.setattr(Client, "send", lambda _, messages, seconds: sent.extend(messages))
    sink, start = OdasSink(Plan(odas_audio="127.0.0.1:9", odas_slots=2), 16000, False, print), 0
    snapshot, ramp = Snapshot(0.0, (SourceState(1, 1, 1.0),)), np.arange(1000, dtype=np.float32) / 32768
    for part in np.split(ramp, [85, 171, 600, 601]):
        sink.write(Piece(start, (1,), part[:, None], part, None, (snapshot,)), 0.0, Controls())
        start += len(part)
    sink.close(True)
    assert [len(message) for message in sent] == [128 * 2 * 2] * 8
    assert np.frombuffer(b"".join(sent), "<i2")[::2].tolist() == [*range(1000), *[0] * 24]


def test_the_summary_counts_two_merged_ids_as_one_source(capsys):
    one, two = SourceState(1, 1, 1.0), SourceState(2, 2, 1.0)
    display = Display(quiet=False)
    display.show(Update(Status("ended"), (Snapshot(1, (one, two)), Snapshot(2, (one,), merges=((2, 1),)))))
    display.summarise(Plan())
    assert " 1 source," in capsys.readouterr().err
