"""From a recording as it comes to what a method may assume: finite samples from real microphones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtbss.dsp.clipping import clipped
from rtbss.dsp.hum import without_hum
from rtbss.dsp.reader import Reader, in_chunks, resampled
from rtbss.methods.table import Method
from rtbss.settings import Settings
from rtbss.spatial.arrays import choose_microphones, load_array
from rtbss.spatial.channels import EXACT, USUAL, check_channels, describe, too_few

LARGEST = 1e10  # beyond even 32-bit integers stored as floats: such a sample is damage
_CHUNK_SECONDS, _MARGIN_SECONDS = 56, 2
_ECHO_TRAINING_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Prepared:
    audio: Reader  # the microphones in use
    numbers: tuple[int, ...]  # their channels, from 1
    mics: np.ndarray | None
    playback: Reader | None
    silent: bool
    notes: tuple[str, ...]


def _sound(block: np.ndarray) -> bool:
    """Whether every sample can be trusted; a NaN fails both comparisons."""
    return bool(block.max(initial=0) <= LARGEST and block.min(initial=0) >= -LARGEST)


def _mend(block: np.ndarray) -> np.ndarray:
    return block if _sound(block) else np.where(np.abs(block) <= LARGEST, block, np.float32(0))


def survey(audio: Reader) -> tuple[float, list[str]]:
    """The peak, and a line each for damaged samples and for clipping."""
    peak, flat, damaged = 0.0, False, 0
    for block in audio.blocks(audio.rate):
        if not _sound(block):
            damaged += block.size - int(np.count_nonzero(np.abs(block) <= LARGEST))
            block = _mend(block)
        top = float(max(block.max(), -block.min()))
        flat = flat or (top >= peak / 2 and bool(clipped(np.ascontiguousarray(block.T)).any()))
        peak = max(peak, top)
    notes = [f"{damaged} sample(s) were NaN, infinite or absurdly large, and are taken as zero"] if damaged else []
    if flat:
        notes.append("the input clips, which harms the separation; record with less gain")
    return peak, notes


def at_rate(audio: Reader, rate: int) -> Reader:
    """Finite, and resampled: in that order, or one NaN would spread."""
    return resampled(audio.map(_mend), rate)


def usable_microphones(audio: Reader, method: Method, settings: Settings) -> tuple[list[int], dict[int, str]]:
    """The places, among the chosen microphones, of those to keep; and {channel number: reason} for the rest."""
    chosen = choose_microphones(settings.array, audio.channels, settings.microphones, settings.playback).microphones
    numbers, faults = [index + 1 for index in chosen], {}
    if settings.microphones is None and len(chosen) > 1:
        limits = USUAL if method.row.needs == "array" else EXACT
        faults = check_channels(audio.select(chosen).map(_mend).read, audio.length, audio.rate, numbers, limits)
    kept = [place for place in range(len(chosen)) if place not in faults]
    left_out = {numbers[place]: reason for place, reason in faults.items()}
    # `auto` has a path for one channel, but two that are the same are more likely a mistake than a wish for it.
    if len(kept) < 2 and method.row.needs != "any" and (left_out or not method.row.mono):
        raise too_few(left_out, None if settings.array is None else load_array(settings.array))
    return kept, left_out


def prepare(audio: Reader, rate: int, method: Method, settings: Settings) -> Prepared:
    layout = choose_microphones(settings.array, audio.channels, settings.microphones, settings.playback)
    kept, left_out = usable_microphones(audio, method, settings)
    indices = tuple(layout.microphones[place] for place in kept)
    peak, notes = survey(audio.select(indices))
    return Prepared(
        at_rate(audio.select(indices), rate),
        tuple(index + 1 for index in indices),
        None if layout.positions is None else layout.positions[kept],
        at_rate(audio.select(layout.playback), rate) if layout.playback else None,
        peak == 0,
        (describe(left_out), *notes) if left_out else tuple(notes),
    )


def _changed(audio: Reader, change: Callable[[np.ndarray, int], np.ndarray]) -> Reader:
    return in_chunks(
        audio, lambda start, stop: change(audio.read(start, stop), audio.rate), _CHUNK_SECONDS, _MARGIN_SECONDS
    )


def cleaned(prepared: Prepared, method: Method, settings: Settings) -> Reader:
    """What the method is to separate: without hum and playback and, if asked, without late reverberation."""
    audio = prepared.audio
    if prepared.silent:
        return audio
    if method.row.needs in ("array", "mix"):
        audio = _changed(audio, without_hum)
    if prepared.playback:
        audio = without_echo(audio, prepared.playback)
    if settings.dereverb and not method.row.dereverberates:
        from rtbss.methods.wpe import dereverberate

        audio = _changed(audio, dereverberate)
    return audio


def without_echo(audio: Reader, playback: Reader) -> Reader:
    """Cancel the playback. For each chunk a new canceller first trains on what comes before, or on the beginning."""
    from rtbss.stream.echo import EchoCanceller

    training, hop = _ECHO_TRAINING_SECONDS * audio.rate, 512

    def cancel(canceller: EchoCanceller, start: int, stop: int) -> np.ndarray:
        heard, played = (np.array(part.padded(start, stop + hop).T, order="C") for part in (audio, playback))
        hops = (slice(at, at + hop) for at in range(0, stop - start, hop))
        return np.hstack([canceller.process(heard[:, part], played[:, part]) for part in hops]).T

    def chunk(start: int, stop: int) -> np.ndarray:
        canceller, first = EchoCanceller(audio.rate, audio.channels, playback.channels, hop), max(start - training, 0)
        if not start:
            cancel(canceller, 0, min(training, stop))
        return cancel(canceller, first, stop)[start - first : stop - first]

    return in_chunks(audio, chunk, _CHUNK_SECONDS, margin=0)
