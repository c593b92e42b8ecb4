"""Speech to words, by faster-whisper on this machine. Only a model is ever fetched, and only if it is not here."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rtbss.dsp.threads import thread_count
from rtbss.errors import InputError, RtbssError
from rtbss.meeting.transcript import Word

RATE = 16000
DEFAULT_MODEL = "base"
MISSING = "transcribing needs faster-whisper: pip install 'rtbss[transcribe]'"
PEAK = 0.5  # Whisper and its voice detector both depend on the level, and an array's is low
SPEECH_PAD_SECONDS = 0.3
SHORTEST_SPEECH_SECONDS = 0.1
TEMPERATURES = (0.0, 0.4)  # a second try for a window that went wrong; more cost much, and invent more
REPETITIVE = 2.4  # zlib's ratio on a window's text, above which Whisper has been going round in circles
SURE_LANGUAGE = 0.8  # the probability at which a language is believed


def is_installed() -> bool:
    return find_spec("faster_whisper") is not None


class Whisper:
    """`model` is one of faster-whisper's names, a repository on Hugging Face, or a folder with a converted model."""

    def __init__(self, model: str = DEFAULT_MODEL, language: str | None = None, threads: int | None = None) -> None:
        try:
            import faster_whisper
        except ImportError:
            raise RtbssError(MISSING) from None
        import ctranslate2
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        ctranslate2.set_random_seed(0)
        folder = _model_folder(model)
        self.name = folder.resolve().name if Path(model).is_dir() else model
        try:
            self._model = faster_whisper.WhisperModel(
                str(folder), "cpu", compute_type="int8", cpu_threads=threads or thread_count()
            )
        except Exception as error:  # CTranslate2 and the tokeniser raise nothing narrower
            raise InputError(f"cannot load the Whisper model in {folder}: {error}") from None
        known = self._model.supported_languages
        self.language = language.replace("_", "-").partition("-")[0].lower() if language else None
        if self.language not in (None, *known):
            raise InputError(f"the model {self.name} has no language {language!r}; it has {', '.join(sorted(known))}")
        self.language = known[0] if len(known) == 1 else self.language

    def speech(self, audio: np.ndarray) -> list[tuple[int, int]]:
        """The spans of samples that hold speech. Given anything else, Whisper invents some."""
        from faster_whisper.vad import VadOptions, get_speech_timestamps

        options = VadOptions(
            min_speech_duration_ms=round(1000 * SHORTEST_SPEECH_SECONDS), speech_pad_ms=round(1000 * SPEECH_PAD_SECONDS)
        )
        return [(span["start"], span["end"]) for span in get_speech_timestamps(levelled(audio), options)]

    def find_language(self, audio: np.ndarray, usual: str | None) -> str:
        """From the first 30 s. A few words cannot tell, and are taken to be in the `usual` language."""
        if self.language:
            return self.language
        language, probability, _ = self._model.detect_language(levelled(audio[: 30 * RATE]))
        return language if probability >= SURE_LANGUAGE or usual is None else usual

    def words(
        self, audio: np.ndarray, language: str, id: int, progress: Callable[[float], None] = lambda done: None
    ) -> Iterator[Word]:
        """`audio` is (samples,) of speech at RATE, and times count from its start."""
        segments, _ = self._model.transcribe(
            levelled(audio),
            language,
            temperature=TEMPERATURES,
            compression_ratio_threshold=REPETITIVE,
            condition_on_previous_text=False,  # or one window's slip spreads to the next
            word_timestamps=True,
        )
        said: set[tuple[int, str]] = set()
        for segment in segments:
            progress(min(segment.end * RATE / len(audio), 1.0))
            # Of a window that goes round in circles, each phrase is kept once, unless it is itself the circle.
            if segment.compression_ratio > REPETITIVE and (
                (segment.seek, segment.text) in said or _circles(segment.text)
            ):
                continue
            said.add((segment.seek, segment.text))
            for word in segment.words or ():
                yield Word(float(word.start), float(word.end), id, word.word, round(float(word.probability), 3))


def levelled(audio: np.ndarray) -> np.ndarray:
    audio = np.nan_to_num(audio, posinf=0, neginf=0)
    audio = audio - audio.mean()
    return (audio * (PEAK / max(float(np.abs(audio).max()), 1e-9))).astype(np.float32)


def _circles(text: str) -> bool:
    from faster_whisper.transcribe import get_compression_ratio

    return get_compression_ratio(text) > REPETITIVE


def _model_folder(model: str) -> Path:
    from faster_whisper.utils import available_models, download_model

    folder = Path(model)
    if not folder.is_dir():
        if model not in available_models() and (model.count("/") != 1 or model.startswith(("/", "."))):
            raise InputError(f"the model {model!r} is neither a folder nor one of {', '.join(available_models())}")
        with suppress(Exception):
            folder = Path(download_model(model, local_files_only=True))
        if not (folder / "model.bin").is_file():
            logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
            try:
                folder = Path(download_model(model))
            except Exception as error:  # the hub's client raises its own errors, and those of its HTTP library
                raise InputError(
                    f"cannot download the Whisper model {model} ({type(error).__name__}); "
                    "connect to the internet once, or give --model a folder that holds it"
                ) from None
    # Without its tokeniser, faster-whisper would go to the network for another.
    if lacking := [name for name in ("model.bin", "tokenizer.json") if not (folder / name).is_file()]:
        raise InputError(
            f"{model} has no {lacking[0]}, so it is no faster-whisper model; convert it with "
            "`ct2-transformers-converter --model MODEL --output_dir DIR --copy_files tokenizer.json`"
        )
    return folder
