"""From an examined recording to what a method is to separate."""

from collections.abc import Callable

import numpy as np

from rtbss.dsp.hum import without_hum
from rtbss.dsp.reader import Reader, in_chunks
from rtbss.methods.table import Row

_CHUNK_SECONDS, _MARGIN_SECONDS = 56, 2
_ECHO_TRAINING_SECONDS = 10


def _changed(audio: Reader, change: Callable[[np.ndarray, int], np.ndarray]) -> Reader:
    return in_chunks(
        audio, lambda start, stop: change(audio.read(start, stop), audio.rate), _CHUNK_SECONDS, _MARGIN_SECONDS
    )


def cleaned(audio: Reader, playback: Reader | None, method: Row, dereverb: bool) -> Reader:
    """Without hum and playback and, if asked, without late reverberation."""
    if method.needs in ("array", "mix"):
        audio = _changed(audio, without_hum)
    if playback:
        audio = without_echo(audio, playback)
    if dereverb and not method.dereverberates:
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
