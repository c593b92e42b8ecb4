"""Examine a recording's channels: which are microphones, what is wrong with them, and the audio with that mended."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from rtbss.dsp.clipping import clipped
from rtbss.dsp.reader import Reader
from rtbss.methods.runner.repair import aligned, filled
from rtbss.methods.runner.scan import Aligned, Scan, Span
from rtbss.settings import Settings
from rtbss.spatial import findings
from rtbss.spatial.arrays import Layout, choose_microphones
from rtbss.spatial.channels import EXACT, USUAL, check_channels
from rtbss.spatial.coherence import Coherence
from rtbss.spatial.coincidence import DELAYED, excerpts, imaginary_coherence
from rtbss.spatial.findings import NOISE, SKEWED, Finding

LARGEST = 1e10  # beyond even 32-bit integers stored as floats: such a sample is damage
_LEAST_HEARD = 0.2  # of the time; a channel that hears less is left out, and not rebuilt
_ENOUGH, _MOST_REBUILT = 3, 0.1  # microphones; and with so many others, the share of the time that one may lack
_SEAM_SECONDS = 0.05  # rebuilt on each side of the moment at which a channel slips
_MOST_LOOKS = 30  # seconds, spread over the recording, by which the order of its channels is judged


@dataclass(frozen=True, eq=False)
class Examination:
    audio: Reader  # the microphones to use, finite and mended
    microphones: tuple[int, ...]  # their channels, from 1
    positions: np.ndarray | None  # theirs, in metres
    playback: Reader | None
    left_out: dict[int, str]  # channel, from 1: the reason
    findings: tuple[Finding, ...]
    owners: dict[int, float] = field(default_factory=dict)  # if the talkers have a microphone each: {column: its gain}
    lead: float = 0.0  # dB by which another microphone is at times louder than the first
    peak: float = 0.0
    lines: tuple[int, ...] = ()  # channels, from 1, that share no sound with the array beside them

    @property
    def close(self) -> bool:
        return bool(self.owners)

    @property
    def silent(self) -> bool:
        return any(finding.kind == "silence" for finding in self.findings)


def _is_valid(block: np.ndarray) -> bool:
    """Whether every sample can be trusted; a NaN fails both comparisons."""
    return bool(block.max(initial=0) <= LARGEST and block.min(initial=0) >= -LARGEST)


def finite(audio: Reader) -> Reader:
    return audio.map(
        lambda block: block if _is_valid(block) else np.where(np.abs(block) <= LARGEST, block, np.float32(0))
    )


def survey(audio: Reader, numbers: tuple[int, ...]) -> tuple[float, list[Finding]]:
    """The peak; and damaged samples, clipping and digital silence, in the channels that have these `numbers`."""
    peak, flat, damaged = 0.0, np.zeros(audio.channels, bool), np.zeros(audio.channels, int)
    for block in audio.blocks(audio.rate):
        if not _is_valid(block):
            damaged += (~(sound := np.abs(block) <= LARGEST)).sum(0)
            block = np.where(sound, block, np.float32(0))
        peak = max(peak, top := float(max(block.max(), -block.min())))
        if top >= peak / 2:
            flat |= clipped(np.ascontiguousarray(block.T))
    lines = (
        ("damaged", damaged, f"{damaged.sum()} sample(s) were NaN, infinite or absurdly large, and are taken as zero",
         "check the program that wrote the file"),
        ("clipping", flat, "the input clips, which harms the separation; record with less gain", "lower the gain"),
        ("silence", np.full(len(flat), not peak), "the input is digital silence",
         "unmute the input, and allow the program to use the microphone"),
    )  # fmt: skip
    return peak, [
        Finding(kind, tuple(np.compress(where, numbers).tolist()), *words)
        for kind, where, *words in lines
        if where.any()
    ]


def _rewired(audio: Reader, layout: Layout) -> Layout:
    """`layout`, or the one that the sound shows if a microphone has taken the playback's place."""
    columns, count = [*layout.microphones, *layout.playback], len(layout.microphones)
    seconds = audio.length // audio.rate
    votes: Counter[tuple[int, ...]] = Counter()
    for second in range(0, seconds, -(-seconds // _MOST_LOOKS) or 1):
        look = Coherence(audio.read(second * audio.rate, (second + 1) * audio.rate).T[columns], audio.rate)
        if look.sounding(list(range(len(columns)))):
            votes[tuple(look.rewiring(count, columns) or range(len(columns)))] += 1
    columns = [columns[row] for row in max(votes, key=votes.__getitem__, default=range(len(columns)))]
    return Layout(tuple(columns[:count]), layout.positions, tuple(columns[count:]))


def examine(audio: Reader, settings: Settings, *, room: bool = True, mending: bool = True) -> Examination:
    """It raises only for settings that do not fit; too few microphones are the caller's to refuse.

    Unless the channels are microphones in a `room`, they may rightly be alike, opposite or steady: only constant ones
    and exact copies are then left out. Without `mending`, the examination ends with what is left out as a whole.
    """
    layout = choose_microphones(settings.array, audio.channels, settings.microphones, settings.playback)
    raw, audio, found, judging = audio, finite(audio), list[Finding](), settings.microphones is None
    if room and judging and layout.playback and (wiring := _rewired(audio, layout)).playback != layout.playback:
        layout = wiring
        found.append(findings.rewired(*([n + 1 for n in part] for part in (layout.microphones, layout.playback))))
    numbers, chosen = [column + 1 for column in layout.microphones], audio.select(layout.microphones)
    faults: dict[int, str] = {}
    if judging and len(numbers) > 1:
        faults = check_channels(chosen.read, chosen.length, chosen.rate, numbers, USUAL if room else EXACT)
    left_out = {numbers[place]: reason for place, reason in faults.items()}
    places = [place for place in range(len(numbers)) if place not in faults]
    result = Examination(
        chosen.select(tuple(places)),
        tuple(numbers[place] for place in places),
        None if layout.positions is None else layout.positions[places],
        audio.select(layout.playback) if layout.playback else None,
        left_out,
        tuple(found),
    )
    if mending and len(places) > 1:
        result = _mended(result, room, judging)
    found = [*(findings.left_out(*fault) for fault in sorted(result.left_out.items())), *result.findings]
    peak, more = (
        survey(raw.select(tuple(n - 1 for n in result.microphones)), result.microphones) if mending else (0, [])
    )
    return replace(result, findings=(*found, *more), peak=peak)


def _mended(plain: Examination, room: bool, judging: bool) -> Examination:
    scan, audio = Scan(plain.audio, plain.positions), plain.audio
    rows = everyone = list(range(audio.channels))
    if not room:
        return replace(plain, lead=scan.lead_over_first(rows))
    if judging and any(map(scan.heard_share, everyone)):
        rows = [row for row in everyone if scan.heard_share(row) and not scan.skewed(row)]
    lines = [row for row in rows if judging and scan.is_line(row)]
    rows = [row for row in rows if row not in lines]
    if not (owners := scan.owners(rows)) and judging:
        steady = [row for row in rows if scan.heard_share(row) >= _LEAST_HEARD or scan.unrelated(row)]
        rows = steady if len(steady) > 1 else rows
        # A rebuilt channel tells nothing new, and misleads a little. Only the first is needed for its own sake.
        for row in rows[:0:-1]:
            if (
                len(rows) > _ENOUGH
                and sum(b - a for a, b in scan.dropouts(row)) > _MOST_REBUILT * audio.length
                and not scan.unrelated(row)
            ):
                rows = [other for other in rows if other != row]
    audio, numbers = audio.select(tuple(rows)), tuple(plain.microphones[row] for row in rows)
    found, positions = list(plain.findings), None if plain.positions is None else plain.positions[rows]
    dropouts, stretches = [[] if scan.unrelated(row) else scan.dropouts(row) for row in rows], scan.alignments(rows)
    faulty = any(dropouts) or not all(alignment.trivial for *_, alignment in stretches)
    # In panned stereo, a silent or opposite channel only says where the source is.
    if (
        faulty
        and len(rows) > 1
        and not owners
        and (positions is not None or len(rows) > 2 or not _by_gains(audio, dropouts))
    ):
        audio, more = _repaired(audio, numbers, stretches, dropouts, scan.sounding)
        found += more
    if not scan.geometry_fits:
        positions = None
        found.append(findings.wrong_geometry(numbers))
    reasons = {row: NOISE if not scan.heard_share(row) else "dead for much of the time" for row in everyone}
    reasons |= {row: SKEWED for row in everyone if scan.skewed(row)}
    left_out = plain.left_out | {plain.microphones[row]: reasons[row] for row in everyone if row not in rows + lines}
    line_numbers = tuple(plain.microphones[row] for row in lines)
    found += map(findings.separate_line, line_numbers)
    columns = {rows.index(row): gain for row, gain in owners.items()}
    return Examination(
        audio,
        numbers,
        positions,
        plain.playback,
        left_out,
        tuple(found),
        columns,
        scan.lead_over_first(rows),
        lines=line_numbers,
    )


def _repaired(
    audio: Reader, numbers: tuple[int, ...], stretches: list[Aligned], dropouts: list[list[Span]], sounding: np.ndarray
) -> tuple[Reader, list[Finding]]:
    rate, seam = audio.rate, round(_SEAM_SECONDS * audio.rate)
    found = [
        findings.dropout(number, [(start / rate, stop / rate) for start, stop in spans])
        for number, spans in zip(numbers, dropouts, strict=True)
        if spans
    ]
    if not all(alignment.trivial for *_, alignment in stretches):
        audio, starts = aligned(audio, stretches)
        for (*_, alignment), start in zip(stretches, starts, strict=True):
            found += findings.misaligned(alignment, numbers, rate, start / rate)
        for ((*_, old), (*_, new)), start in zip(pairwise(stretches), starts[1:], strict=True):
            for row in np.flatnonzero(np.not_equal(old.lags, new.lags)).tolist():
                dropouts[row].append((max(start - seam, 0), min(start + seam, audio.length)))
    return filled(audio, dropouts, sounding) if any(dropouts) else audio, found


def _by_gains(audio: Reader, dropouts: list[list[Span]]) -> bool:
    """Whether the channels differ by gains alone, at the times when they all sound."""

    def read(start: int, stop: int) -> np.ndarray:
        lost = any(first < stop and start < last for spans in dropouts for first, last in spans)
        return audio.read(start, stop) * np.float32(not lost)

    return imaginary_coherence(excerpts(replace(audio, read=read)), audio.rate) < DELAYED / 2
