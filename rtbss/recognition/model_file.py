"""A classifier as an .npz of plain arrays. docs/formats.md gives the format."""

import os
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path

import numpy as np

from rtbss.errors import InputError, OutputError, writing
from rtbss.recognition.classifier import CEPSTRA, EMBEDDING, Classifier
from rtbss.recognition.markov import Markov
from rtbss.rewriting import replacing
from rtbss.speech.network import FOLDER

FORMAT, VERSION = "rtbss-classifier", 1
_LARGEST = 1 << 30  # bytes, unpacked: some thousands of labels
_PARAMETERS = [field.name for field in fields(Markov)]


def check_replaceable(path: Path) -> None:
    """A model may take the place of a model, and of nothing else."""
    if path.exists():
        try:
            load_model(path)
        except InputError:
            raise OutputError(f"{path} exists and is no model that this rtbss reads; choose another name") from None


def save_model(model: Classifier, path: Path) -> None:
    """Write to exactly `path`. An earlier model there stays until the new one is whole.

    A model tells people by their voices, so only its owner may read a new file.
    """
    check_replaceable(path)
    arrays = {name: np.array([getattr(one, name) for one in model.classes]) for name in _PARAMETERS}
    arrays |= {f"background_{name}": getattr(model.background, name) for name in _PARAMETERS}
    facts = {"format": FORMAT, "version": VERSION, "labels": model.labels, "thresholds": model.thresholds}
    arrays |= {name: np.array(value) for name, value in facts.items()}
    if model.voices is not None:
        arrays |= {"voices": model.voices, "embedder": np.array(_embedder())}
    with writing(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, private=True) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, examples=model.examples, **arrays)
            file.flush()
            os.fsync(file.fileno())


def _checked(arrays: list[np.ndarray], size: int) -> Markov:
    transitions, weights, means, variances = (array.astype(float, casting="same_kind") for array in arrays)
    states, _ = weights.shape
    fits = transitions.shape == (states, states) and means.shape == variances.shape == (*weights.shape, size)
    finite = all(np.isfinite(array).all() for array in arrays)
    if not (fits and finite and min(weights.min(), variances.min(), transitions.sum(1).min()) > 0 <= transitions.min()):
        raise ValueError
    return Markov(transitions, weights, means, variances)


def _classifier(data: np.lib.npyio.NpzFile) -> Classifier:
    labels, examples = data["labels"], data["examples"].astype(np.float32, casting="same_kind")
    size = CEPSTRA - (data["transitions"].shape[1] == 1)
    stacked = [data[name] for name in _PARAMETERS]
    classes = tuple(_checked(list(arrays), size) for arrays in zip(*stacked, strict=True))
    background = _checked([data[f"background_{name}"] for name in _PARAMETERS], size)
    if labels.dtype.kind != "U" or not classes or labels.shape != (len(classes),) or len(background.weights) != 1:
        raise ValueError
    if examples.shape[::2] != (len(classes), size) or not np.isfinite(examples).all():
        raise ValueError
    thresholds = data["thresholds"].astype(float, casting="same_kind").reshape(len(classes))
    if not np.isfinite(thresholds).all():
        raise ValueError
    voices = None
    if "voices" in data and size < CEPSTRA:
        voices = np.zeros((len(classes), EMBEDDING))
        if str(data["embedder"]) == _embedder():
            voices = data["voices"].astype(float, casting="same_kind").reshape(voices.shape)
        if not np.isfinite(voices).all():
            raise ValueError
    return Classifier(tuple(labels.tolist()), classes, examples, thresholds, background, voices)


def _embedder() -> str:
    """Embeddings mean something only to the weights that made them. With others, the mixtures decide alone."""
    return f"{zlib.crc32((FOLDER / 'voice.npz').read_bytes()):08x}"


def load_model(path: Path) -> Classifier:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as data:
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            if unpacked > _LARGEST or str(data["format"]) != FORMAT:
                raise ValueError
            if (version := int(data["version"])) == VERSION:
                return _classifier(data)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
        raise InputError(f"{path} is damaged, or is not a model from `rtbss classify train`") from None
    raise InputError(f"{path} is a model of version {version}, and this rtbss reads version {VERSION}; upgrade rtbss")
