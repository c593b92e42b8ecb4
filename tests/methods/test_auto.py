import numpy as np
import pytest
from scipy import signal

import rtbss
from rtbss.dsp.reader import Reader
from rtbss.methods import auto, stream
from rtbss.methods.auto.spurious import speaks, spurious
from rtbss.methods.auto.talkers import _with_count
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.common.pieces import collect
from rtbss.results import Piece
from tests.support.measures import gains, match, si_sdr
from tests.support.scenes import scene
from tests.support.speech import talkers
from tests.support.wiring import skewed


def talker_gains(room, result):
    return gains(room.mix, room.references, result.sources)


@pytest.mark.parametrize(
    ("room", "least"),
    [({}, 18), ({"talkers": 3}, 17), ({"talkers": 3, "array": 2}, 10), ({"seconds": 14, "walk": 40}, 12)],
)
def test_it_counts_and_separates_better_than_the_live_engine(room, least):
    room = scene(**room)
    result = auto.separate(room.mix, room.rate)
    assert result.sources.shape == room.references.shape
    live = talker_gains(room, stream.separate(room.mix, room.rate)).mean()
    assert talker_gains(room, result).mean() > max(least, live + 3)


def test_a_lone_talker_is_left_whole():
    room = scene(1)
    assert si_sdr(room.references, auto.separate(room.mix, room.rate).sources) > [25]


def test_chunks_keep_each_talker_on_one_output_with_activity_and_azimuth():
    turns = ((0, 6), (24, 30)), ((4, 9), (21, 27))  # the middle chunk hears nobody
    room = scene(2, 30, turns=turns, azimuths=(40, 200))
    reads = []

    def read(start, stop):
        reads.append(stop - start)
        return room.mix[start:stop]

    options = {"mics": room.mics, "images": True, "chunk_seconds": 10, "iterations": 8}
    pieces = list(auto.separate_blocks(read, room.rate, 4, len(room.mix), **options))
    assert [piece.start for piece in pieces] == np.cumsum([0] + [len(piece.audio) for piece in pieces[:-1]]).tolist()
    assert max(reads) < 15 * room.rate
    result = collect(pieces, len(room.mix))
    assert result.sources.shape[1] == 2
    assert si_sdr(room.images, result.images).min() > 22
    times = np.array([snapshot.time for snapshot in result.tracks])
    assert 0 < np.diff(times).min() <= np.diff(times).max() <= 0.25
    for id, azimuth in (1, 40), (2, 200):
        heard = [
            (s.time, source.azimuth)
            for s in result.tracks
            for source in s.sources
            if source.id == id and source.activity > 0.5
        ]
        assert len(heard) > 30
        assert all(any(on <= time <= off + 0.6 for on, off in turns[id - 1]) for time, _ in heard)
        assert np.percentile([abs(angle - azimuth) for _, angle in heard], 75) < 6


@pytest.mark.parametrize("silence", [300, 1400, 48000])
def test_level_and_digital_silence_change_little(silence):
    """The offset against its frames decides how much of the first words the engine misses."""
    room = scene()
    quiet = auto.separate(np.pad(room.mix * np.float32(1e-4), [(silence, 0), (0, 0)]), room.rate).sources
    assert not quiet[: max(silence - 16000, 0)].any()
    plain = talker_gains(room, auto.separate(room.mix, room.rate)).mean()
    assert gains(room.mix, room.references, quiet[silence:]).mean() > plain - 1


@pytest.mark.parametrize("gaps", [{64000: 1_120_037}, {0: 4000, 40000: 1700, 40500: 5000, 128000: 9000}])
def test_gaps_of_digital_silence_change_nothing_but_the_times(gaps):
    room = scene()
    places = np.repeat(list(gaps), list(gaps.values()))
    heard = np.insert(np.ones(len(room.mix), bool), places, False)
    result = rtbss.separate(np.insert(room.mix, places, 0, axis=0), room.rate, images=True, iterations=4)
    plain = rtbss.separate(room.mix, room.rate, images=True, iterations=4)
    assert np.array_equal(result.images[heard], plain.images)
    assert not result.sources[~heard].any()
    samples = np.round([snapshot.time * room.rate for snapshot in result.tracks]).astype(int)
    assert 0 < np.diff(samples, prepend=0).min() <= np.diff(samples, prepend=0).max() <= room.rate / 4
    assert samples[-1] == len(heard)
    talking = np.array([any(source.activity > 0.5 for source in snapshot.sources) for snapshot in result.tracks])
    assert talking[heard[samples - 1]].mean() > 0.8
    assert not talking[~heard[samples - 1]].any()


def test_linear_outputs_are_a_fixed_filter_of_the_microphones():
    room = scene()
    twice = np.tile(room.mix[:98304], (2, 1)) * np.repeat(np.float32([1, 0.1]), 98304)[:, None]  # whole hops
    sources = auto.separate(twice, room.rate, linear=True).sources
    assert gains(room.mix[:98304], room.references[:98304], sources[:98304]).mean() > 15
    assert si_sdr(sources[16000:80000], sources[98304:][16000:80000]).min() > 60


def test_an_echo_that_the_engine_took_for_a_talker_is_spurious_and_a_quiet_talker_is_not():
    loud, quiet = scene().references.T * np.float32([[1], [0.25]])
    sources = np.column_stack([loud, quiet, 0.25 * np.roll(loud, 200)])
    assert spurious(sources, sources.sum(1), 16000).tolist() == [False, False, True]


def test_a_given_count_holds_even_for_sounds_with_no_onsets():
    random = np.random.default_rng(0)
    swell = 1.1 + np.sin(np.arange(96000)[:, None] / 16000 * [2, 3.3])
    noises = (random.normal(size=(96000, 2)) * swell**2).astype(np.float32)
    mix = np.column_stack([noises.sum(1), np.roll(noises[:, 0], 3) + np.roll(noises[:, 1], -3)])
    sources = auto.separate(mix, 16000, sources=2).sources
    assert si_sdr(noises, match(noises, sources)).min() > 15


def test_a_source_beyond_the_given_count_is_dropped_only_if_it_is_no_talker():
    voices = talkers(2, 4)
    clicks = np.random.default_rng(0).normal(0, 3 * voices.std(), len(voices)) * (np.arange(len(voices)) % 3000 < 60)
    audio = np.column_stack([voices[:, 0], clicks, voices[:, 1]]).astype(np.float32)
    piece = Piece(0, (1, 2, 3), audio, audio.sum(1))
    two = _with_count(piece, 2, 16000)
    assert two.ids == (1, 3) and np.array_equal(two.audio, audio[:, [0, 2]])
    assert _with_count(piece, 1, 16000) is _with_count(piece, 4, 16000) is None


def test_a_given_count_of_sounds_holds_over_several_chunks():
    clock = np.arange(22 * 16000)[:, None] / 16000
    strokes = np.exp(-8 * ((clock + np.array([0, 0.2])) % [0.7, 1.1]))
    noises = (np.random.default_rng(0).normal(size=strokes.shape) * strokes).astype(np.float32)
    mix = np.column_stack([np.roll(noises[:, 0], a) + np.roll(noises[:, 1], b) for a, b in ((0, 0), (3, -2), (1, 3))])
    sources = auto.separate(mix, 16000, sources=2, chunk_seconds=11).sources
    assert si_sdr(noises, match(noises, sources)).min() > 6


def panned(degrees, seconds=8):
    """(samples, sources, 2)"""
    angles = np.radians(degrees)
    return talkers(len(degrees), seconds)[:, :, None] * np.float32([np.cos(angles), np.sin(angles)]).T


@pytest.mark.parametrize(
    ("degrees", "options", "least"),
    [
        ((20, 70), {}, 35),
        ((38, 52), {"linear": True}, 25),
        ((15, 45, 75), {}, 14),
        ((-40, 10, 45, 80), {"chunk_seconds": 10}, 12),
    ],
)
def test_a_panned_mix_is_counted_and_separated(degrees, options, least):
    images = panned(degrees, 12)
    result = rtbss.separate(images.sum(1), 16000, **options)
    assert result.sources.shape[1] == len(degrees)
    assert gains(images.sum(1), images[:, :, 0], result.sources).mean() > least
    assert f"panned mix of {len(degrees)}" in result.notes[0]


@pytest.mark.parametrize("method", ["auto", "sca", "convex-ica"])
def test_a_source_panned_away_from_the_first_channel_is_written_from_the_other(method):
    images = panned((5, 88))
    result, wanted = rtbss.separate(images.sum(1), 16000, method), images[:, [0, 1], [0, 1]]
    assert sorted(result.microphones) == [1, 2]
    found = result.sources[:, np.argsort(result.microphones)]
    assert (np.sum((found - wanted) ** 2, 0) < 10**-2.5 * np.sum(wanted**2, 0)).all()


@pytest.mark.parametrize("azimuths", [(90,), (90, 30), (80, 100)])
def test_a_small_pair_of_unequal_microphones_is_no_panned_mix(azimuths):
    room = scene(len(azimuths), 3, 2, azimuths=azimuths)
    dry = np.fft.rfft(talkers(len(azimuths), 3), axis=0)
    delays = 0.01 / 343 * np.cos(np.radians(azimuths))  # 1 cm apart, with no room at all
    shifted = dry * np.exp(-2j * np.pi * np.linspace(0, 8000, len(dry))[:, None] * delays)
    tiny = np.fft.irfft(np.column_stack([dry.sum(1), shifted.sum(1)]), axis=0)
    for mix in room.mix, tiny:
        assert len(pan_positions(Reader.of(np.float32(mix * [1, 0.6]), 16000))) == 0


def test_one_channel_goes_to_nmf_and_says_so():
    room = scene()
    result = auto.separate(room.mix[:32000, :1], room.rate)
    assert result.sources.shape == (32000, 2)
    assert "nmf" in result.notes[0]
    assert si_sdr(room.mix[:32000, 0], result.sources.sum(1)) > 30


@pytest.mark.parametrize(("rate", "options"), [(48000, {}), (44100, {"chunk_seconds": 10, "images": True})])
def test_treble_is_kept_and_separated(rate, options):
    room = scene(2, 11 if options else 6, rate=rate)
    result = auto.separate(room.mix, rate, **options)
    assert talker_gains(room, result).min() > 18
    assert result.tracks[-1].time == len(room.mix) / rate
    for band in (6500, 8500), (8500, 11000):  # where the two bands meet, and above
        passing = signal.butter(8, band, "band", fs=rate, output="sos")
        wanted, found = (
            signal.sosfilt(passing, x, axis=0) for x in (room.references, match(room.references, result.sources))
        )
        assert (np.sum((found - wanted) ** 2, 0) < 0.1 * np.sum(wanted**2, 0)).all()


def test_most_of_the_treble_of_a_hiss_is_kept_from_the_talkers():
    room = scene(2, 6, rate=48000)
    hiss = np.random.default_rng(0).normal(size=room.mix.shape) * room.mix.std()
    hiss[np.arange(len(hiss)) % 96000 < 84000] = 0  # a quarter of a second in every two
    passing = signal.butter(8, 12000, "high", fs=room.rate, output="sos")  # above the voices
    found = auto.separate(np.float32(room.mix + hiss), room.rate).sources
    left, whole = (np.sum(signal.sosfilt(passing, x, axis=0) ** 2) for x in (found, hiss[:, 0]))
    assert left < 0.3 * whole


def test_processed_channels_beside_an_array_are_left_out():
    room = scene(1, array=6, snr=10)
    result = rtbss.separate(audio := skewed(room.mix, [4, 5]), room.rate)
    assert "channel 6 (filtered or processed" in result.notes[0]
    assert np.array_equal(result.sources, rtbss.separate(audio[:, :4], room.rate).sources)
    assert talker_gains(room, result) > [3]


def test_two_threads_give_the_same_bits_as_one(monkeypatch):
    room, results = scene(2, 16, 2, rate=24000), []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(rtbss.separate(room.mix, room.rate, iterations=2).sources)
    assert np.array_equal(*results)


@pytest.mark.parametrize("gain", [1e-9, 1e3])
def test_a_noise_is_no_talker_unless_someone_speaks_from_its_place(gain):
    rate, times = 16000, np.arange(0.25, 12, 0.25)
    noise = np.random.default_rng(0).normal(size=12 * rate).astype(np.float32)
    noise *= 1.2 + np.sin(np.arange(len(noise)) * 3 / rate, dtype=np.float32)
    voice = talkers(1, 12)[:, 0] * (np.arange(len(noise)) > 9 * rate)
    assert not speaks(gain * noise, times, rate)
    assert speaks(gain * (noise + 3 * voice / voice[9 * rate :].std()), times, rate)
