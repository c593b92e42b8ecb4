import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from hypothesis import given
from hypothesis import strategies as st

from rtbss.errors import OutputError
from rtbss.io.folder import OutputFolder
from rtbss.io.tracks import Turn, read_turns
from rtbss.io.wav import write_at
from rtbss.methods.common.pieces import collect
from rtbss.results import Piece, Snapshot, SourceState
from tests.support.command import read_sources

RATE = 8000


def piece(start, ids, length=RATE, snapshots=()):
    """Each source's samples equal its id, and the microphone is 100."""
    return Piece(start, ids, np.tile(np.float32(ids), (length, 1)), np.full(length, 100, np.float32), None, snapshots)


def write(folder, *ids, inputs=(Path(__file__),), **options):
    with OutputFolder(folder, RATE, {}, inputs=inputs, **options) as out:
        out.write(piece(0, ids))


def names(folder):
    return {path.name for path in folder.iterdir()}


@given(st.lists(st.tuples(st.integers(1, 5000), st.permutations([0, 1, 2, 3])), min_size=1, max_size=8))
def test_each_id_gets_its_own_samples_whatever_the_pieces(tmp_path_factory, plan):
    folder, start, expected = tmp_path_factory.mktemp("out"), -100, []
    with OutputFolder(folder, RATE, {}) as out:
        for length, order in [(300, [0, 0]), *plan]:
            out.write(piece(start, tuple(order[:2]), length))
            expected.append(np.tile([id * (id in order[:2]) for id in (1, 2, 3)], (length, 1)))
            start += length
    expected = np.concatenate(expected)[100:]
    assert np.array_equal(read_sources(folder), expected[:, expected.any(0)])
    assert np.array_equal(sf.read(folder / "residual.wav")[0], 100 - expected.sum(1))


def test_a_new_run_replaces_the_old_results_and_nothing_else(tmp_path):
    with OutputFolder(tmp_path, RATE, {}, inputs=[Path(__file__)]) as out:
        out.write(piece(0, (1, 2, 3)))
        out.extra("plot.png").touch()
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, 1)
    assert names(tmp_path) == {"source1.wav", "residual.wav", "tracks.jsonl", "turns.rttm", "run.json", "notes.txt"}


def test_a_failed_run_leaves_things_as_they_were(tmp_path):
    write(tmp_path / "old", 1, 2)
    before = {path: path.read_bytes() for path in (tmp_path / "old").iterdir()}
    for folder in tmp_path / "old", tmp_path / "new" / "deep":
        with pytest.raises(KeyboardInterrupt), OutputFolder(folder, RATE, {}, overwrite=True) as out:
            out.write(piece(0, (3,)))
            raise KeyboardInterrupt
    assert {path: path.read_bytes() for path in (tmp_path / "old").iterdir()} == before
    assert names(tmp_path) == {"old"}


def test_inputs_strangers_and_live_results_are_never_replaced(tmp_path):
    write(tmp_path / "a", 1)
    (tmp_path / "link.wav").symlink_to(tmp_path / "a" / "source1.wav")
    with pytest.raises(OutputError, match="input"):
        write(tmp_path / "a", 1, inputs=[tmp_path / "link.wav"])
    (tmp_path / "a" / "source7.wav").write_text("mine")
    with pytest.raises(OutputError, match="source7"):
        write(tmp_path / "a", 1)
    write(tmp_path / "b", 1, live=True)
    with pytest.raises(OutputError, match="live run"):
        write(tmp_path / "b", 1)


def test_a_recording_is_known_by_its_bytes_and_not_its_name(tmp_path):
    take, out = tmp_path / "ZOOM0001.WAV", tmp_path / "out"
    take.write_bytes(b"monday")
    write(out, 1, 2, inputs=[take])
    write(out, 1, 2, 3, inputs=[take.rename(tmp_path / "moved.wav")])
    take.write_bytes(b"friday")
    with pytest.raises(OutputError, match=r"another recording.*--overwrite"):
        write(out, 1, inputs=[take])
    assert read_sources(out).shape[1] == 3
    write(out, 1, inputs=[take], overwrite=True)
    assert read_sources(out).shape[1] == 1


@pytest.mark.parametrize("name", ["source2.wav", "turns.rttm"])
@pytest.mark.parametrize("released", [False, True])
def test_a_changed_result_is_kept_unless_overwritten_and_keeps_its_mode(tmp_path, name, released):
    write(tmp_path, 1, 2)
    if released:
        run = json.loads((tmp_path / "run.json").read_text())
        del run["checksums"], run["recording"]
        (tmp_path / "run.json").write_text(json.dumps(run))
    path = tmp_path / name
    path.write_bytes(edited := path.read_bytes()[:-1] + b"x")
    os.utime(path, (path.stat().st_mtime + 60 * released,) * 2)
    path.chmod(0o640)
    with pytest.raises(OutputError, match=f"{name} has been changed.*--overwrite"):
        write(tmp_path, 1)
    assert path.read_bytes() == edited
    write(tmp_path, 1, 2, overwrite=True)
    assert path.read_bytes() != edited
    assert path.stat().st_mode & 0o777 == 0o640


def merging_pieces():
    """Ann is 1, 3 and then 4, and 3 sounds beside 1 for a second; 2 is a fan."""
    plan = [((1, 2, 0), ()), ((1, 2, 3), ()), ((4, 2, 0), ((3, 1),)), ((4, 2, 0), ((1, 4),))]
    for second, (ids, merges) in enumerate(plan):
        states = tuple(
            SourceState(id, slot, 1.0, name="Ann" if id == 1 else None, kind="sound" if id == 2 else "speech")
            for slot, id in enumerate(ids, 1)
            if id
        )
        yield piece(second * RATE, ids, snapshots=(Snapshot(second + 1, states, (2, 3), merges=merges),))


@pytest.mark.parametrize("live", [False, True])
def test_merged_ids_end_as_one_source_in_every_file(tmp_path, live):
    with OutputFolder(tmp_path, RATE, {}, live=live) as out:
        for one in merging_pieces():
            out.write(one)
        if live:  # as a kill would leave it
            assert read_turns(tmp_path) == ([Turn(0, 4, 4)], {4: "Ann"})
    assert read_sources(tmp_path)[::RATE].T.tolist() == [[2, 2, 2, 2], [1, 4, 4, 4]]
    assert read_turns(tmp_path) == ([Turn(0, 4, 4)], {4: "Ann"})
    assert (tmp_path / "turns.rttm").read_text().split()[3:8] == ["0.000", "4.000", "<NA>", "<NA>", "Ann"]
    for line in (tmp_path / "tracks.jsonl").read_text().splitlines():
        assert [(one["id"], one["kind"]) for one in json.loads(line)["sources"]] == [(4, "speech"), (2, "sound")]
    run = json.loads((tmp_path / "run.json").read_text())
    assert {*run["files"], "run.json"} == names(tmp_path)
    assert run["microphones"] == {"source2.wav": 2, "source4.wav": 2}


def test_a_collected_result_has_no_empty_column_and_tracks_in_step():
    result = collect(merging_pieces(), 4 * RATE)
    assert result.sources[::RATE].T.tolist() == [[2, 2, 2, 2], [1, 4, 4, 4]]
    assert {tuple((one.id, one.kind) for one in s.sources) for s in result.tracks} == {((2, "speech"), (1, "sound"))}
    assert not any(snapshot.merges for snapshot in result.tracks)


def test_a_live_run_goes_on_while_other_programs_hold_its_files(tmp_path, monkeypatch):
    """On Windows a player's hold forbids opening for writing, and any hold forbids replacing."""
    opened, replaced = Path.open, Path.replace

    def held_open(path, mode="r", *rest, **options):
        if path.name in ("source1.wav", "tracks.jsonl") and mode[:2] not in ("r", "rb"):
            raise PermissionError
        return opened(path, mode, *rest, **options)

    def held_replace(path, target):
        if target.name == "run.json":
            raise PermissionError
        return replaced(path, target)

    with OutputFolder(tmp_path, RATE, {}, live=True) as out:
        for second in range(4):
            out.write(piece(second * RATE, (1, 2 * (second > 2))))
            if second == 1:
                monkeypatch.setattr(Path, "open", held_open)
                monkeypatch.setattr(Path, "replace", held_replace)
    assert read_sources(tmp_path)[::RATE].T.tolist() == [[1, 1, 1, 1], [0, 0, 0, 2]]
    assert json.loads((tmp_path / "run.json").read_text())["complete"]


def test_a_live_folder_is_usable_without_being_closed(tmp_path):
    out = OutputFolder(tmp_path, RATE, {}, live=True)
    for start in range(0, 3 * RATE, 100):
        out.write(piece(start, (1, 2 * (start >= RATE)), 100, (Snapshot(start / RATE, ()),)))
    sources = read_sources(tmp_path)
    assert len(sources) >= 2.5 * RATE
    assert sources[[0, -1]].tolist() == [[1, 0], [1, 2]]
    assert len((tmp_path / "tracks.jsonl").read_text().splitlines()) == len(sources) // 100
    assert json.loads((tmp_path / "run.json").read_text())["complete"] is False


def test_turns_bridge_short_pauses_and_names_stay_one_field(tmp_path):
    def state(step):
        first = SourceState(1, 1, float(step in (1, 2, 5, 6, 12)), 359.99, name="Ann\nB c" if step > 10 else None)
        return Snapshot(step / 4, (first, SourceState(2, 2, float(4 <= step <= 8))))

    with OutputFolder(tmp_path, RATE, {}) as out:
        for step in range(1, 13):
            out.write(piece((step - 1) * RATE // 4, (1, 2), RATE // 4, (state(step),)))
    rows = [line.split() for line in (tmp_path / "turns.rttm").read_text().splitlines()]
    expected = [("0.000", "1.500", "Ann_B_c"), ("0.750", "1.250", "source2"), ("2.750", "0.250", "Ann_B_c")]
    assert [(row[3], row[4], row[7]) for row in rows] == expected
    assert json.loads((tmp_path / "tracks.jsonl").read_text().splitlines()[0])["sources"][0]["azimuth"] == 0
    with (tmp_path / "tracks.jsonl").open("a") as file:
        file.write('{"time": 3.25, "sou')
    assert read_turns(tmp_path) == ([Turn(0, 1.5, 1), Turn(0.75, 2, 2), Turn(2.75, 3, 1)], {1: "Ann\nB c"})


def test_nothing_is_lost_past_4_gib(tmp_path):
    path, far = tmp_path / "long.wav", 2**30 + 5  # the gap takes no room on disk
    write_at(path, RATE, 0, np.full((4, 1), 0.25))
    write_at(path, RATE, far, np.full((4, 1), 0.5))
    assert sf.read(path, 5)[0].tolist() == [0.25] * 4 + [0]
    assert sf.read(path, start=far - 1)[0].tolist() == [0] + [0.5] * 4
    path.unlink()
