"""The text of each utterance, as it ends."""

import os
import sys
import threading
from collections import Counter
from contextlib import suppress

import numpy as np
import soxr

from rtbss.meeting.transcript import spoken
from rtbss.meeting.utterances import Utterance
from rtbss.meeting.whisper import RATE, Whisper

NICENESS = 19
TELLING_SECONDS = 3.0  # of speech, from which a person's language is settled


class Captioner:
    def __init__(self, whisper: Whisper) -> None:
        self._whisper = whisper
        self._languages: dict[int, str] = {}  # by id

    def text(self, utterance: Utterance) -> str:
        """Empty if it holds no speech."""
        audio = soxr.resample(utterance.audio, utterance.rate, RATE)
        if not len(audio) or not (spans := self._whisper.speech(audio)):
            return ""
        audio = np.concatenate([audio[start:stop] for start, stop in spans])
        if not (language := self._languages.get(utterance.id)):
            usual = Counter(self._languages.values()).most_common(1)
            language = self._whisper.find_language(audio, usual[0][0] if usual else None)
            if len(audio) >= TELLING_SECONDS * RATE:
                self._languages[utterance.id] = language
        return spoken(self._whisper.words(audio, language, utterance.id))


def give_way() -> None:
    """Let the audio's threads come before this one, and before those that it starts. Only Linux can."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), NICENESS)
