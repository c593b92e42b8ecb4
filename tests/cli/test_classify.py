import json
import sys

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import chirp

from rtbss.offline.scenes.noises import clatter, machine
from rtbss.offline.simulate import Talker, simulate
from tests.support.command import rtbss
from tests.support.measures import si_sdr
from tests.support.scenes import geometry, scene
from tests.support.speech import speech

NAMES = ("Jo", "Łucja B", "Cori")


def write(path, audio, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    sf.write(path, audio, rate, "FLOAT")
    return path


def labels(*words):
    outcome = rtbss("classify", "predict", "--json", *words)
    assert outcome.code == 0
    rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert all(row.keys() == {"file", "label", "confidence"} and 0 < row["confidence"] <= 1 for row in rows)
    return [row["label"] for row in rows]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Three voices, from their speech after 8 s."""
    folder = tmp_path_factory.mktemp("voices")
    for voice, name in enumerate(NAMES):
        for start in (8, 12, 16):
            write(folder / name / f"{start}.WAV", speech(voice, 4, start=start))
        (folder / name / "._8.WAV").write_text("a resource fork")
        (folder / name / "notes.txt").write_text("not audio")
    assert rtbss("classify", "train", folder, "-o", folder / "voices.model").code == 0
    return folder / "voices.model"


def test_voices_are_named_at_any_rate_and_level_and_other_sounds_are_unknown(model, tmp_path):
    clips = [
        write(tmp_path / "quiet.wav", 1e-3 * speech(0, 4) + 0.01),
        write(tmp_path / "twin.wav", np.tile(speech(1, 4, 44100)[:, None], 2), 44100),
        write(tmp_path / "phone.wav", np.pad(speech(2, 4, 8000), 80000), 8000),
        write(tmp_path / "stranger.wav", speech(9, 6)),
        write(tmp_path / "silence.wav", np.zeros(100)),
    ]
    assert labels(model, *clips) == [*NAMES, "unknown", "unknown"]
    assert labels(model, clips[3], "--closed")[0] in NAMES


def test_a_noisy_multichannel_clip_is_separated_first(model, tmp_path):
    def room(voice, snr):
        return simulate([Talker(speech(voice, 6), 40)], geometry(4), seconds=6, rt60=0.2, snr=snr, seed=0).mix

    clips = [write(tmp_path / f"{voice}.wav", room(voice, 10)) for voice in range(3)]
    assert labels(model, *clips) == list(NAMES)
    seat, noise = write(tmp_path / "seat.wav", room(5, 60)), write(tmp_path / "noise.wav", room(5, -30))
    assert labels(model, *clips, "--seat", seat, "--noise", noise) == list(NAMES)
    assert (
        "two or more microphones"
        in rtbss("classify", "predict", model, clips[0], "--seat", seat, "--channels", 1).complaint
    )


@pytest.mark.parametrize("enrolled_in_noise", [False, True])
def test_one_voice_is_told_from_others_and_from_the_noise_of_its_room(tmp_path, enrolled_in_noise):
    random = np.random.default_rng(0)
    noise = sum(
        sound / sound.std() for sound in (machine(16000 * 30, 16000, random), clatter(16000 * 30, 16000, random))
    )

    def in_noise(audio):
        return audio + 0.015 * np.roll(noise, random.integers(len(noise)))[: len(audio)]

    said = np.pad(speech(1, 16, start=8), 16000 * 3)
    write(tmp_path / "voices" / "Ann" / "a.wav", in_noise(said) if enrolled_in_noise else said)
    assert rtbss("classify", "train", tmp_path / "voices", "-o", tmp_path / "m.npz").code == 0
    clips = [speech(1, 8), speech(0, 8), speech(2, 8), 0 * said]
    files = [write(tmp_path / f"{n}.wav", in_noise(clip)) for n, clip in enumerate(clips)]
    assert labels(tmp_path / "m.npz", *files) == ["Ann"] + ["unknown"] * 3


def test_a_model_is_private_and_works_with_no_embeddings_or_with_foreign_ones(model, tmp_path):
    assert sys.platform == "win32" or model.stat().st_mode & 0o777 == 0o600
    arrays = dict(np.load(model))
    np.savez(tmp_path / "foreign.npz", **arrays | {"embedder": "other", "voices": arrays["voices"][::-1]})
    np.savez(tmp_path / "plain.npz", **{name: arrays[name] for name in arrays.keys() - {"voices", "embedder"}})
    clips = [write(tmp_path / f"{n}.wav", speech(n, 6)) for n in range(3)]
    assert labels(tmp_path / "foreign.npz", *clips) == labels(tmp_path / "plain.npz", *clips) == list(NAMES)


@pytest.mark.parametrize("command", [("separate",), ("replay", "--fast")])
def test_the_focus_on_a_name_carries_that_voice_alone(model, tmp_path, command):
    room = scene(seconds=12, turns=(((0, 5), (9, 12)), ((4, 12),)))
    words = *command, write(tmp_path / "mix.wav", room.mix), "--names", model, "-o", tmp_path / "out", "--focus"
    assert "the model has Cori, Jo, Łucja B" in rtbss(*words, "Zed").complaint
    assert rtbss(*words, "łucja b").code == 0
    (output,) = (sf.read(file)[0] for file in (tmp_path / "out").glob("source*.wav"))
    assert not output[: 4 * 16000].any()
    assert si_sdr(room.references[7 * 16000 :, 1], output[7 * 16000 :]) > 6


def test_states_tell_events_that_differ_only_in_their_course(tmp_path):
    random = np.random.default_rng(0)

    def sweep(rising):
        clock = np.arange(random.integers(8000, 16000)) / 16000
        tone = chirp(clock, 400, clock[-1], 3000, "logarithmic") + 0.1 * random.normal(size=len(clock))
        return 0.1 * (tone if rising else tone[::-1])

    for n in range(8):
        write(tmp_path / "events" / ("down", "up")[n % 2] / f"{n}.wav", sweep(n % 2))
    assert rtbss("classify", "train", tmp_path / "events", "-o", tmp_path / "m.npz", "--states", 4).code == 0
    clips = [write(tmp_path / f"{n}.wav", sweep(n % 2)) for n in range(6)]
    assert labels(tmp_path / "m.npz", *clips) == ["down", "up"] * 3


def test_one_bad_file_does_not_stop_the_rest(model, tmp_path):
    outcome = rtbss("classify", "predict", model, tmp_path / "absent.wav", write(tmp_path / "a.wav", speech(0, 4)))
    assert "absent.wav" in outcome.complaint
    assert outcome.out.split("\t")[1] == "Jo"


def test_training_refuses_what_it_cannot_learn_and_replaces_only_a_model(tmp_path):
    def complaint(out="m.npz"):
        return rtbss("classify", "train", tmp_path, "-o", tmp_path / out).complaint

    precious = write(tmp_path / "a.wav", speech(0, 1))
    assert "no subfolders" in complaint()
    (tmp_path / "Jo").mkdir()
    assert "holds no audio" in complaint()
    write(tmp_path / "Jo" / "a.wav", np.zeros(1000))
    assert "a.wav is silent" in complaint()
    assert "is no model" in complaint("a.wav")
    assert sf.info(precious).frames == 16000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"labels": np.array([{}, {}, {}])}, "damaged"),
        ({"labels": ["a"]}, "damaged"),
        ({"variances": np.zeros((3, 1, 32, 24))}, "damaged"),
        ({"format": "other"}, "not a model"),
    ],
)
def test_a_model_is_plain_arrays_and_is_checked(model, tmp_path, change, cause):
    arrays = dict(np.load(model, allow_pickle=False))
    assert (arrays["version"], arrays["labels"].tolist()) == (1, sorted(NAMES))
    np.savez(tmp_path / "changed.npz", **arrays | change)
    assert cause in rtbss("classify", "predict", tmp_path / "changed.npz", "any.wav").complaint


def test_separate_names_the_turns_and_exports_features(model, tmp_path):
    mix, out = write(tmp_path / "mix.wav", scene(array=2).mix), tmp_path / "out"
    options = "--method", "fasst", "--sources", 2, "--iterations", 5, "--frame-ms", 128
    assert rtbss("separate", mix, "-o", out, *options, "--names", model, "--features").code == 0
    assert {line.split()[7] for line in (out / "turns.rttm").read_text().splitlines()} == {"Jo", "Łucja_B"}
    features = np.load(out / "features1.npz")
    assert features["covariance"].shape == (801, 13, 13)
    assert np.einsum("tkk->tk", features["covariance"]).min() > 0
