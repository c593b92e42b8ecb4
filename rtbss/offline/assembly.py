"""One recording from several files: side by side, from one device or several; or one after another."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rtbss.dsp.reader import Reader, end_to_end, side_by_side
from rtbss.dsp.synchronise import Clock, envelope, find_clock, is_steady, on_clock, take_turns
from rtbss.errors import InputError
from rtbss.limits import MAX_CHANNELS
from rtbss.methods.runner.channels import finite
from rtbss.text import by_number

_LEAST_CUT = 0.5  # seconds of a file that lie outside the first one's time, from which that is reported
_LEAST_DRIFT = 2e-4  # seconds over a whole file; less is within the error of the measurement


def in_order(paths: Sequence[Path]) -> tuple[Path, ...]:
    """A shell's mic*.wav puts mic10 before mic2, and in most locales before mic1. Any other order was meant."""
    names = list(map(str, paths))
    from_a_shell = names in (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return tuple(sorted(paths, key=by_number) if from_a_shell and numbered else paths)


def joined(paths: Sequence[Path], parts: Sequence[Reader]) -> Reader:
    """A recorder's consecutive parts."""
    for path, part in zip(paths, parts, strict=True):
        if (part.rate, part.channels) != (parts[0].rate, parts[0].channels):
            first, other = (f"{one.channels} channel(s) at {one.rate} Hz" for one in (parts[0], part))
            raise InputError(f"{paths[0]} has {first} but {path} has {other}, so they are not parts of one recording")
    return end_to_end(parts)


def merged(paths: Sequence[Path], parts: Sequence[Reader]) -> Reader:
    """The channels of all `parts`, on the first one's clock. Files that already share it keep their very samples."""
    if (channels := sum(part.channels for part in parts)) > MAX_CHANNELS:
        raise InputError(f"the files have {channels} channels together; the limit is {MAX_CHANNELS}")
    first, placed, notes = parts[0], list[Reader](), list[str]()
    for path, part, clock in zip(paths, parts, _clocks(paths, [finite(part) for part in parts]), strict=True):
        kept = clock == Clock() and part.rate == first.rate
        placed.append(part if kept else on_clock(finite(part), clock, first.rate, first.length))
        begins, seconds = -clock.offset / (1 + clock.drift), part.length / part.rate / (1 + clock.drift)
        when = f"{abs(begins):.3f} s {'after' if begins > 0 else 'before'} {paths[0]}"
        pace = f"{abs(clock.drift) * 1e6:.1f} ppm {'slow' if clock.drift < 0 else 'fast'}"
        line = f"{path} begins {when}"
        if abs(clock.drift) * seconds > _LEAST_DRIFT:
            line += f", and its clock runs {pace}"
        if (cut := max(-begins, 0) + max(begins + seconds - first.length / first.rate, 0)) > _LEAST_CUT:
            line += f"; {cut:.1f} s of it lie outside that file's time, and are left out: name the longest file first"
        notes += [line] if clock != Clock() else []
        if (absent := first.length / first.rate - (seconds - cut)) > _LEAST_CUT:
            notes.append(f"{path} was not recording for {absent:.1f} s, in which its channels count as dead")
    audio = side_by_side(placed)
    return replace(audio, notes=(*audio.notes, *notes))


def _clocks(paths: Sequence[Path], parts: Sequence[Reader]) -> list[Clock]:
    levels = [envelope(part) for part in parts]
    lively = [n for n, one in enumerate(levels) if not is_steady(one)]
    anchor, clocks = min(lively, default=0), list[Clock]()

    def against(k: int, n: int) -> Clock | None:
        return find_clock(parts[k], parts[n], levels[k], levels[n]) if k in lively and n in lively else None

    for n, part in enumerate(parts):
        # The tracks of one device get one clock, or the TDOAs between them would be spoilt.
        alike = (k for k in range(anchor + 1, n) if (parts[k].rate, parts[k].length) == (part.rate, part.length))
        if n == anchor:
            clock: Clock | None = Clock()
        elif (twin := next((k for k in alike if against(k, n) == Clock()), None)) is not None:
            clock = clocks[twin]
        else:
            clock = against(anchor, n)
        if clock is None:
            ours, theirs = (one.length / one.rate for one in (parts[anchor], part))
            together = abs(ours - theirs) <= max(2, max(ours, theirs) / 10)
            if not (together and (n not in lively or take_turns(levels[anchor], levels[n]))):
                raise InputError(
                    f"{paths[n]} ({theirs:.1f} s) shares no sound with {paths[anchor]} ({ours:.1f} s), so they are not "
                    "from one recording; for consecutive parts, give --join"
                )
        clocks.append(clock or Clock())
    return clocks
