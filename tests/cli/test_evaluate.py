"""`evaluate`, and folders of scenes through `separate` and `evaluate`."""

import csv
import json
import shutil
import sys

import numpy as np
import pytest
import soundfile as sf
from fast_bss_eval import numpy as bss

import rtbss as package
from rtbss.offline.measures import diarisation_error
from tests.support.command import read_sources, rtbss
from tests.support.measures import gains
from tests.support.scenes import scene

TURNS = (((0, 3),), ((2, 6),))


def test_evaluate_matches_outputs_and_gives_bss_evals_figures(tmp_path):
    room = scene()
    room.save(tmp_path)
    leaky = room.references + 0.1 * room.mix[:, :1]
    sf.write(tmp_path / "swapped.wav", 1e-6 * np.column_stack([leaky[:, ::-1], room.mix[::-1, 0]]), 16000, "FLOAT")
    sf.write(tmp_path / "one.wav", leaky[:, 1], 16000, "FLOAT")
    words = "evaluate", tmp_path, tmp_path / "swapped.wav", tmp_path / "one.wav"
    swapped, one = json.loads(rtbss(*words, "--json").out)
    assert [score["output"] for score in swapped["sources"]] == ["channel2", "channel1"]
    expected = (
        *bss.bss_eval_sources(room.references.T.astype(float), leaky.T.astype(float))[:3],
        gains(room.mix, room.references, leaky),
    )
    for measure, values in zip(("sdr", "sir", "sar", "si_sdr_gain"), expected, strict=True):
        np.testing.assert_allclose([score[measure] for score in swapped["sources"]], values, atol=0.05)
    assert [score["output"] for score in one["sources"]] == [None, "channel1"]
    assert one["mean"]["sdr"] is None
    assert f"{swapped['mean']['sdr']:.1f}" in rtbss(*words).out.splitlines()[-2]
    sf.write(tmp_path / "one.wav", leaky[1:], 16000)
    assert "127999 samples" in rtbss(*words).complaint


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    """Two talkers, one, and nobody."""
    monkeypatch.chdir(tmp_path)
    scene(2, 6, turns=TURNS).save("scenes/room2")
    scene(1, 3).save("scenes/room10")
    package.simulate(0, kind="noise", seconds=2).save("scenes/=empty")
    return tmp_path / "scenes"


def test_a_folder_of_scenes_is_separated_with_its_geometry_and_scored(scenes, tmp_path):
    assert rtbss("separate", "scenes", "-o", "out", "--method", "stream").code == 0
    assert (
        json.loads((tmp_path / "out/room2/run.json").read_text())["settings"]["array"]["mics"] == scene().mics.tolist()
    )
    (result,) = json.loads(rtbss("evaluate", "scenes", "out", "--json").out)
    empty, two, one = result["scenes"]
    assert [(row["scene"], row["talkers"]) for row in result["scenes"]] == [("=empty", 0), ("room2", 2), ("room10", 1)]
    room = scene(2, 6, turns=TURNS)
    expected = gains(room.mix, room.references, read_sources(tmp_path / "out/room2")).mean()
    assert two["mean"]["si_sdr_gain"] == pytest.approx(expected, abs=0.01)
    assert (expected > 5, two["outputs"], two["mean"]["der"] < 25, empty["mean"]["sdr"]) == (True, 2, True, None)
    assert result["mean"]["sdr"] == pytest.approx((two["mean"]["sdr"] + one["mean"]["sdr"]) / 2)
    assert (one["mean"]["sir"], result["mean"]["sir"]) == (None, two["mean"]["sir"])

    rows = list(csv.DictReader(rtbss("evaluate", "scenes", "out", "--csv").out.splitlines()))
    assert [row["scene"] for row in rows] == ["./=empty", "room2", "room10", "mean"]
    assert float(rows[-1]["si_sdr_gain"]) == pytest.approx(result["mean"]["si_sdr_gain"], abs=1e-4)
    assert f"{expected:.1f}" in rtbss("evaluate", "scenes", "out").out.splitlines()[2].split()
    in_memory = package.evaluate(room, package.separate(room.mix, room.rate, "stream", array=room.mics))
    assert in_memory.mean == pytest.approx(two["mean"], abs=0.05)
    assert package.evaluate("scenes", "out").mean == result["mean"]


def test_a_method_can_be_told_the_count_and_not_the_geometry(scenes, tmp_path):
    words = "separate scenes -o scenes --method auxiva --iterations 2 --oracle-count --no-geometry"
    assert rtbss(*words.split()).code == 0
    settings = [json.loads((scenes / name / "run.json").read_text())["settings"] for name in ("room2", "room10")]
    assert [(one["sources"], one["array"]) for one in settings] == [(2, None), (1, None)]
    # Written into the scenes, the results are still what is scored, and not the references beside them.
    assert package.evaluate("scenes", "scenes").scenes["room2"].mean["si_sdr"] < 30
    assert "is for scenes" in rtbss("separate", "scenes/room2/mix.wav", "-o", "out", "--oracle-count").complaint


def test_a_bad_scene_stops_no_other_and_none_is_passed_over(scenes, tmp_path):
    (scenes / "room10/mix.wav").unlink()
    assert "room10" in rtbss("separate", "scenes", "-o", "out", "--method", "sca", "--oracle-count").err
    assert (tmp_path / "out/room2/source2.wav").exists()
    assert "room10 does not exist" in rtbss("evaluate", "scenes", "out").complaint
    shutil.rmtree(scenes / "room10")
    for text, cause in (
        ('{"turns": [[[0, 1]]]}', "turns for 1 talker"),
        ('{"turns": [3, 4]}', "[from, to]"),
        ("[]", "form"),
    ):
        (scenes / "room2/scene.json").write_text(text)
        assert cause in rtbss("evaluate", "scenes", "out").complaint


def test_another_programs_results_and_a_missed_talker(scenes, tmp_path):
    shutil.rmtree(scenes / "=empty")
    room = scene(2, 6, turns=TURNS)
    (tmp_path / "theirs/room2").mkdir(parents=True)
    sf.write("theirs/room2/ann.flac", room.references[:, 1] + 0.1 * room.references[:, 0], room.rate)
    (tmp_path / "theirs/room2/turns.rttm").write_text(
        ";; note\r\nSPEAKER x 1 2 4 <NA> <NA> Ann <NA> <NA>\r\n", "utf-16"
    )
    sf.write("theirs/room10.wav", np.zeros(3 * room.rate), room.rate)
    result = package.evaluate("scenes", "theirs")
    two, one = result.scenes.values()
    assert [(score.output, round(score.si_sdr_gain)) for score in two.sources] == [(None, 0), ("ann", 20)]
    assert two.mean["der"] == pytest.approx(100 * 2 / 5)  # the collars take a second from each talker
    assert (one.outputs, one.mean["der"], result.missed, result.mean["count_right"]) == (0, None, 2, 0)
    (tmp_path / "theirs/room2/turns.rttm").write_text("SPEAKER x 1 2,5 4 <NA> <NA> Ann <NA> <NA>\n")
    assert "line 1" in rtbss("evaluate", "scenes", "theirs").complaint


@pytest.mark.parametrize(
    ("said", "wrong"),
    [
        ([[(10, 20)], [(0.2, 4), (3, 10)]], 0),
        ([], 19),
        ([[(0, 20)]], 9.5),
        ([[(0, 10)], [(10, 20)], [(5, 7), (30, 31)]], 3),
    ],
)
def test_the_diarisation_error_counts_missed_false_and_confused_seconds(said, wrong):
    assert diarisation_error([[(0, 10)], [(10, 20)]], said)[0] == pytest.approx(100 * wrong / 19)


def test_a_folder_of_results_may_be_in_any_format(tmp_path):
    references = scene().references
    sf.write(tmp_path / "references.wav", references, 16000, "FLOAT")
    (tmp_path / "results").mkdir()
    for name, own in zip(("b.aiff", "a.caf"), references.T, strict=True):
        sf.write(tmp_path / "results" / name, own, 16000)
    scores = json.loads(rtbss("evaluate", tmp_path / "references.wav", tmp_path / "results", "--json").out)[0][
        "sources"
    ]
    assert [(score["output"], score["si_sdr"] > 40) for score in scores] == [("b", True), ("a", True)]


def test_perceptual_figures_are_the_libraries_own():
    pesq, stoi = pytest.importorskip("pesq").pesq, pytest.importorskip("pystoi").stoi
    room = scene(2, 6, turns=TURNS)
    leaky = room.references + 0.1 * room.mix[:, :1]
    score = package.evaluate(room, 1e-4 * leaky, perceptual=True).sources[1]
    clean, ours, raw = room.references[:, 1], leaky[:, 1], room.mix[:, 0]
    assert score.pesq == pytest.approx(pesq(room.rate, clean, ours), abs=0.01)
    assert score.pesq - score.pesq_gain == pytest.approx(pesq(room.rate, clean, raw), abs=0.01)
    assert score.stoi == pytest.approx(stoi(clean, ours, room.rate), abs=0.001)


def test_without_their_libraries_the_perceptual_figures_name_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    assert "[perceptual]" in rtbss("evaluate", "a", "b", "--perceptual").complaint


def test_arrays_that_cannot_be_scored_are_refused_by_cause():
    room = scene()
    for references, result, options, cause in (
        (room.references, room.mix, {}, "give the rate"),
        (room, room.references.T, {}, "samples, signals"),
        (room, room.references[1:], {}, "127999 samples"),
        (room, room.references * np.nan, {}, "NaN"),
        (room.references * [1, 0], room.mix, {"rate": 16000}, "channel2 .* silent"),
    ):
        with pytest.raises(package.InputError, match=cause):
            package.evaluate(references, result, **options)
