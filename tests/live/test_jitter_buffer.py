import tracemalloc

import numpy as np
import pytest

from rtbss.live.devices.clock import Lockstep, LossCounter
from rtbss.live.outputs.jitter_buffer import JitterBuffer
from tests.support.clocks import RATE, simulate


@pytest.mark.parametrize(
    ("seconds", "ppm", "sizes"), [(3600, 200, (256, 256)), (60, -200, (128, 160)), (60, 200, (256, 256))]
)
def test_drift_neither_clicks_nor_moves_the_delay(seconds, ppm, sizes):
    outcome = simulate(seconds, ppm, sizes, RATE if seconds < 100 else RATE // 8)  # a low rate makes the hour quick
    assert outcome.jitter_buffer.gaps == outcome.jitter_buffer.lost == 0
    assert outcome.roughness.max() < 1e-3
    assert np.abs(outcome.delays - outcome.delays[0]).max() < 0.00125  # and the resampler's own 0.75 ms makes 2


def test_one_clock_passes_every_bit():
    audio = np.random.default_rng(0).uniform(-0.5, 0.5, (600, 128, 1)).astype(np.float32)
    jitter_buffer, out = JitterBuffer(RATE, RATE, 1, 0.004), np.zeros_like(audio)
    for number, (block, played) in enumerate(zip(audio, out, strict=True)):
        jitter_buffer.write(block, number * 0.008)
        jitter_buffer.player.read(played, number * 0.008 + 0.002)
    (start,) = np.flatnonzero(audio.ravel() == out[10, 0])
    assert np.array_equal(out[10:].ravel(), audio.ravel()[start:][: out[10:].size])


def test_a_stalled_worker_costs_one_counted_gap_and_no_delay():
    outcome = simulate(8, 0, stall=lambda time: 0.2 * (4 < time < 4.005))
    assert outcome.jitter_buffer.gaps == 1
    assert outcome.jitter_buffer.lost == pytest.approx(0.2 * RATE, abs=0.02 * RATE)
    assert outcome.delays[-1] == pytest.approx(outcome.delays[0], abs=1e-6)
    assert outcome.roughness.max() < 0.15  # a bare cut would be about 1


def test_repeated_gaps_lengthen_the_delay_until_they_end():
    outcome = simulate(230, 0, (256, 256), stall=lambda time: 0.02 * (time < 30 and time % 0.5 < 0.02))
    assert outcome.jitter_buffer.gaps < 15
    assert np.median(outcome.delays[25 * RATE // 256 :][:60]) > outcome.delays[-1] + 0.01
    assert outcome.delays[-1] == pytest.approx(simulate(3, 0, (256, 256)).delays[0], abs=0.001)


@pytest.mark.parametrize(("missing", "ppm"), [(0, 500), (0, -500), (256, 0), (5000, 200)])
def test_lost_frames_are_counted_against_the_clock_and_late_ones_are_not(missing, ppm):
    counter, lost, now = LossCounter(RATE), 0, 0.0
    for block in range(1, 2500):
        due = (128 * block + missing * (block > 700)) / (RATE * (1 + ppm / 1e6))
        now = max(now, due + 0.9 * (block == 1500))
        lost += counter.tick(128, now)
    assert lost == pytest.approx(missing, abs=16)


@pytest.mark.parametrize(
    ("lag", "ppm", "output_burst", "verdicts"),
    [
        (0.0002, 0, 0.016, [True, True]),
        (0.0002, 200, 0.016, [True, False]),
        (0.005, 0, 0.016, [False, False]),
        (0.0002, 0, 0.008, [False, False]),
    ],
)
def test_cards_are_in_lockstep_only_while_they_share_a_cycle(lag, ppm, output_burst, verdicts):
    lockstep, held = Lockstep(), []
    for cycle in range(1, 2000):
        lockstep.ask(0.016 * cycle * (1 + ppm / 1e6) + lag, 0.016)
        lockstep.supply(0.016 * cycle, 0.016, output_burst, settled=cycle > 90)
        held.append(lockstep.holds)
    assert [held[100], held[-1]] == verdicts


@pytest.mark.parametrize("seed", range(5))
def test_a_shared_cycle_is_found_however_its_bursts_are_cut(seed):
    rng, buffer = np.random.default_rng(seed), JitterBuffer(RATE, RATE, 1, 0.004, may_wait=True)
    burst = np.zeros((1024, 1), np.float32)
    for cycle in range(40):
        cuts = 128 * np.flatnonzero(rng.random(7) < (seed + 1) / 5) + 128  # a quick worker takes each hop as it comes
        for number, block in enumerate(np.split(burst, cuts)):
            buffer.write(block, 0.064 * cycle + 1e-4 * number)
        buffer.player.read(burst.copy(), 0.064 * cycle + 0.001)
    assert buffer.delay == 0.002


def test_the_callback_allocates_no_audio_whether_it_plays_runs_dry_or_skips():
    buffer, out = JitterBuffer(48000, 48000, 16, 0.004), np.zeros((2048, 16), np.float32)
    block, step, peaks = np.ones_like(out) / 2, len(out) / 48000, []
    for number in range(120):
        for due in () if 80 <= number < 85 else range(80, 86) if number == 85 else (number,):
            buffer.write(block, due * step)
        tracemalloc.start()
        buffer.player.read(out, number * step + 0.01)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (buffer.gaps, buffer.lost > 0, out.min()) == (1, True, 0.5)
    assert max(peaks) < 2000  # a few views and numbers; the shortest audio, a fade, would be 6144 bytes


def test_a_device_that_stalls_until_the_buffer_is_full_plays_again():
    buffer, out = JitterBuffer(RATE, RATE, 1, 0.004), np.zeros((128, 1), np.float32)
    for number in range(1600):
        buffer.write(np.full_like(out, number / 2000), number * 0.008)
        if number == 800:
            buffer.flush()
        if not 100 < number < 1000:
            buffer.player.read(out, number * 0.008 + 0.002)
    assert out[-1, 0] * 2000 == pytest.approx(1599, abs=3)
