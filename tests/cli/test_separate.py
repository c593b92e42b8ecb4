"""`rtbss separate` on files as they really come."""

import json

import numpy as np
import pytest
import soundfile as sf
import soxr

from rtbss.offline.separate import separate_files
from tests.support.command import read_sources, rtbss
from tests.support.measures import gains, si_sdr
from tests.support.scenes import scene

RATE = 16000
ROOM = scene()
both = pytest.mark.parametrize("method", ["stream", "auto"])


@pytest.fixture
def separate(tmp_path):
    def run(audio, method, *options, rate=RATE):
        sf.write(tmp_path / "in.wav", audio, rate, "FLOAT")
        outcome = rtbss(
            "separate", tmp_path / "in.wav", "-o", tmp_path / "out", "--method", method, "--overwrite", *options
        )
        return outcome, read_sources(tmp_path / "out") if (tmp_path / "out" / "source1.wav").exists() else None

    return run


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """Each method's output folder for the clean mixture."""
    folder = tmp_path_factory.mktemp("clean")
    ROOM.save(folder)
    for method in "stream", "auto":
        assert rtbss("separate", folder / "mix.wav", "-o", folder / method, "--method", method).err.count("\n") <= 1
    return lambda method: folder / method


def gain(sources, part=slice(None), references=ROOM.references):
    return gains(ROOM.mix, references, sources, part).mean()


@both
def test_the_folder_holds_aligned_sources_that_sum_to_the_microphone(clean, method):
    folder = clean(method)
    sources = read_sources(folder)
    assert sources.shape == ROOM.references.shape
    assert gain(sources) > 7
    np.testing.assert_allclose(sources.sum(1) + sf.read(folder / "residual.wav")[0], ROOM.mix[:, 0], atol=1e-6)
    assert len((folder / "tracks.jsonl").read_text().splitlines()) >= 4 * 8
    assert {line.split()[7] for line in (folder / "turns.rttm").read_text().splitlines()} == {"source1", "source2"}
    run = json.loads((folder / "run.json").read_text())
    assert (run["method"], run["seed"], run["settings"]["latency_ms"], run["complete"]) == (method, 0, 32, True)


def test_stream_does_not_see_the_future(separate, clean):
    changed = ROOM.mix.copy()
    changed[5 * RATE :] = changed[: 3 * RATE, ::-1]
    before = 5 * RATE - 512
    assert np.array_equal(separate(changed, "stream")[1][:before, :2], read_sources(clean("stream"))[:before])


@both
@pytest.mark.parametrize(
    ("place", "extra", "named"),
    [(0, 0 * ROOM.mix[:, 0], "channel 1 (dead)"), (2, ROOM.mix[:, 0], "channel 3 (a copy of channel 1)")],
    ids=["dead", "copy"],
)
def test_a_dead_or_copied_channel_is_named_and_left_out(separate, clean, method, place, extra, named):
    outcome, sources = separate(np.insert(ROOM.mix, place, extra, axis=1), method)
    assert outcome.err.count(named) == 1
    assert abs(gain(sources) - gain(read_sources(clean(method)))) < (0.01 if method == "auto" else 1.5)


@both
def test_identical_stereo_is_refused_with_its_cause(separate, tmp_path, method):
    assert "only one microphone's worth" in separate(ROOM.mix[:, [0, 0]], method)[0].complaint
    assert "6-channel firmware" in separate(ROOM.mix[:, [0, 0]], method, "--array", "respeaker-xvf3800")[0].complaint
    assert not (tmp_path / "out").exists()


def test_mono_is_refused_by_an_array_method(separate):
    assert "one microphone" in separate(ROOM.mix[:, 0], "stream")[0].complaint


@both
def test_a_quiet_rough_input_is_as_good_as_a_clean_one(separate, clean, method):
    hum = 0.01 * np.sin(2 * np.pi * 50 * np.arange(len(ROOM.mix)) / RATE)[:, None]
    rough = ROOM.mix * [1, 0.5, 0.8, 0.6] + hum + [0.01, -0.02, 0, 0.01]
    _, sources = separate(rough * 10 ** (-70 / 20) / ROOM.mix.std(), method)
    assert gain(sources) > gain(read_sources(clean(method))) - 1


@both
@pytest.mark.parametrize("fault", ["nan", "clip"])
def test_damage_gives_one_warning_and_full_recovery(separate, clean, method, fault):
    audio = ROOM.mix.copy()
    if fault == "nan":
        audio[2 * RATE, 0] = np.nan
    else:
        audio[2 * RATE : 2 * RATE + 2000] = np.clip(30 * audio[2 * RATE : 2 * RATE + 2000], -1, 1)
    outcome, sources = separate(audio, method)
    late = slice(5 * RATE, None)
    assert sum(fault in line.lower() for line in outcome.err.splitlines()) == 1
    assert np.isfinite(sources).all()
    sources[: late.start] = 0
    assert gain(sources, late) > gain(read_sources(clean(method)), late) - (2.5 if method == "stream" else 1.5)


@both
def test_digital_silence_stays_silent_and_talkers_keep_their_outputs(separate, clean, method):
    def with_gaps(audio):
        return np.insert(audio, np.repeat([0, 4 * RATE], [2 * RATE, 60 * RATE]), 0, axis=0)

    _, sources = separate(with_gaps(ROOM.mix), method)
    assert np.abs(sources[np.r_[:RATE, 7 * RATE : 65 * RATE]]).max() < 1e-6
    sources = sources[np.r_[2 * RATE : 6 * RATE, 66 * RATE : 70 * RATE]]
    later = slice(4 * RATE, None)
    assert gain(sources, later) > max(6, gain(read_sources(clean(method)), later) - (2.5 if method == "stream" else 1))


@both
@pytest.mark.parametrize("audio", [np.zeros((RATE, 4)), ROOM.mix[9000:9005]], ids=["silent", "five samples"])
def test_an_empty_handed_input_gives_a_whole_folder(separate, tmp_path, method, audio):
    outcome, sources = separate(audio, method)
    residual = sf.read(tmp_path / "out" / "residual.wav")[0]
    assert outcome.code == 0
    np.testing.assert_allclose(residual + (0 if sources is None else sources.sum(1)), audio[:, 0], atol=1e-6)


def test_another_rate_is_kept_unless_asked(separate, tmp_path):
    audio = soxr.resample(ROOM.mix, RATE, 44100)
    assert gain(soxr.resample(separate(audio, "stream", rate=44100)[1], 44100, RATE)) > 6
    assert gain(separate(audio, "stream", "--rate", RATE, rate=44100)[1]) > 6
    assert "--rate" in separate(audio[:1000], "stream", rate=192000)[0].complaint


def test_one_file_a_microphone_merges(tmp_path, clean):
    files = [tmp_path / f"mic{n}.wav" for n in range(4)]
    for n, file in enumerate(files):
        sf.write(file, ROOM.mix[: len(ROOM.mix) - 40 * n, n], RATE, "FLOAT")
    assert rtbss("separate", *files, "--merge", "-o", tmp_path / "out", "--method", "stream").code == 0
    assert np.array_equal(read_sources(tmp_path / "out")[:-1000], read_sources(clean("stream"))[:-1000])


def test_a_preset_picks_the_raw_channels_and_images_hold_them_all(separate, tmp_path):
    device = np.column_stack([ROOM.mix[::-1, 0], ROOM.mix, 0 * ROOM.mix[:, 0]])
    outcome, images = separate(device, "stream", "--array", "respeaker-usb", "--images")
    assert outcome.err == ""
    assert si_sdr(ROOM.images[:, :, None], images.reshape(-1, 1, 2, 4)).max(1).min() > 6


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_file_does_not_stop_the_rest(tmp_path, monkeypatch, jobs):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that sys.path is put back
    (tmp_path / "my_method.py").write_text(
        "from typing import Annotated\n"
        "def scale(audio, rate, *, by: Annotated[float, 'Factor'] = 1):\n"
        "    return by * audio[:, :1]\n"
    )
    for channel, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        sf.write(f"{name}/take.wav", ROOM.mix[:RATE, channel], RATE, "FLOAT")
    words = "a/take.wav gone.wav b/take.wav -o out --method my_method:scale --by 2 --jobs"
    assert "gone.wav" in rtbss("separate", *words.split(), jobs).complaint
    for channel, name in enumerate("ab"):
        assert np.array_equal(read_sources(tmp_path / "out" / f"{name}-take")[:, 0], 2 * ROOM.mix[:RATE, channel])


def test_the_plot_shows_something(separate, tmp_path):
    from matplotlib.image import imread

    separate(ROOM.mix[: 3 * RATE], "stream", "--plot")
    assert len(np.unique(imread(tmp_path / "out" / "plot.png").reshape(-1, 4)[::7], axis=0)) > 300


def test_features_cover_each_source(separate, tmp_path):
    _, sources = separate(ROOM.mix, "stream", "--features")
    for id in range(1, sources.shape[1] + 1):
        with np.load(tmp_path / "out" / f"features{id}.npz") as features:
            assert features["times"][-1] == pytest.approx(8, abs=0.02)
            loudness = np.sum(sources[:, id - 1].reshape(-1, 160) ** 2, axis=1)
            assert np.corrcoef(features["mean"][200:800, 0], np.log(loudness[200:] + 1e-9))[0, 1] > 0.8


def test_a_focus_chooses_the_live_engine_and_no_other_method_ignores_it(tmp_path):
    sf.write(tmp_path / "in.wav", ROOM.mix[:RATE], RATE, "FLOAT")
    words = "separate", tmp_path / "in.wav", "-o", tmp_path / "out", "--focus", "near"
    assert "--method stream" in rtbss(*words, "--method", "auto").complaint
    assert rtbss(*words).code == 0
    assert json.loads((tmp_path / "out" / "run.json").read_text())["method"] == "stream"


@pytest.mark.parametrize("sides", [(1,), (1, 1), (0, 1)], ids=["mono", "copied", "one side dead"])
def test_for_a_transcript_one_microphone_is_one_source_with_all_of_its_sound(tmp_path, sides):
    voice = ROOM.references[:, :1]
    sf.write(tmp_path / "memo.wav", voice * sides, RATE, "FLOAT")
    assert separate_files([tmp_path / "memo.wav"], tmp_path / "out", talkers_only=True).sources == 1
    assert si_sdr(voice[:, 0], read_sources(tmp_path / "out")[:, 0]) > 30
