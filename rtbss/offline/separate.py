"""Separate one recording into an output folder."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError, writing
from rtbss.io.audio import open_audio
from rtbss.io.folder import OutputFolder
from rtbss.io.recording import open_recording
from rtbss.io.scenes import FACTS, MIX, REFERENCES, is_scene, read_facts, talking
from rtbss.methods.runner.channels import examine
from rtbss.methods.runner.run import Run
from rtbss.methods.table import load_method
from rtbss.offline.assembly import in_order, joined, merged
from rtbss.offline.naming import FileNames
from rtbss.results import Piece
from rtbss.settings import Settings
from rtbss.spatial.array_files import check_units, checked_fields

if TYPE_CHECKING:
    from rtbss.recognition.propagation import Propagation


class Outcome(NamedTuple):
    sources: int
    notes: list[str]  # lines for the user


def separate_files(
    inputs: Sequence[Path],
    folder: Path,
    method: str = "auto",
    settings: Settings = Settings(),  # noqa: B008 - it is frozen
    *,
    options: Mapping[str, Any] = {},
    rate: int | None = None,
    seed: int = 0,
    join: bool = False,
    oracle_count: bool = False,
    geometry: bool = True,
    talkers_only: bool = False,
    names: Path | None = None,
    features: Propagation | None = None,
    plot: bool = False,
    copies: Mapping[str, Path] = {},
    overwrite: bool = False,
    protected: Sequence[Path] = (),
    progress: Callable[[float], None] = lambda done: None,
) -> Outcome:
    """`inputs` are a recording's folder, a scene's, or files: the channels, or with `join` the parts.

    `settings` overrule a folder's own, and `options` are the method's. A scene brings its array if `geometry`, and its
    number of talkers if `oracle_count`. `names` is a voice model. `copies` go beside the results, by their new names.
    `protected` files are never overwritten, like the inputs. With `talkers_only`, mono is not split by timbre.
    """
    chosen, options, inputs = load_method(method), dict(options), in_order(inputs)
    if features and "uncertainty" in chosen.options and options.get("uncertainty", "none") == "none":
        options["uncertainty"] = "wiener"
    if len(inputs) == 1 and is_scene(inputs[0]):
        inputs, settings = (inputs[0] / MIX,), settings.over(_told_by(inputs[0], geometry, oracle_count))
    elif oracle_count or not geometry:
        raise InputError(f"{'--oracle-count' if oracle_count else '--no-geometry'} is for scenes; {inputs[0]} is none")
    with _opened(inputs, settings, join) as (audio, settings):
        if talkers_only and chosen.row.mono and not settings.sources:
            settings = _unsplit_if_mono(audio, settings)
        # A name is followed among all of the engine's outputs, once they have been named.
        unfocused = replace(settings, focus=None) if settings.focus_name and chosen.row.live else settings
        run = Run(audio, chosen, unfocused, options, rate, seed)
        defaults = {name: option.default for name, option in chosen.options.items()}
        facts: dict[str, Any] = {"method": chosen.name, "settings": settings.as_json(), "options": defaults | options}
        facts |= {"seed": seed, "inputs": inputs, "notes": run.notes}
        naming = FileNames(inputs[0], run.rate, names, settings.focus_name)
        with OutputFolder(folder, run.rate, facts, inputs=inputs, protected=protected, overwrite=overwrite) as out:
            picture = out.extra("plot.png") if plot else None
            for name, original in copies.items():
                with writing(folder):
                    shutil.copyfile(original, out.extra(name))
            pieces = naming.heard(run.pieces(progress))
            for piece in _exporting_features(pieces, run, features, out) if features else pieces:
                out.write(piece)
            out.rename(naming.final(run.notes))
            if run.result and run.result.extras:
                out.write_arrays("extras.npz", run.result.extras)
            if picture:
                from rtbss.offline.plot import plot_result

                with writing(folder):
                    plot_result(picture, *out.finish_audio(), run)
    return Outcome(len(out.sources), run.notes or ([] if out.sources else ["no talker was heard"]))


def _unsplit_if_mono(audio: Reader, settings: Settings) -> Settings:
    """Timbre would cut one voice in two. Mono often comes as stereo, with a side that is a copy or dead."""
    if len(settings.microphones or range(audio.channels)) > 2:
        return settings
    microphones = examine(audio, settings, mending=False).microphones
    return replace(settings, microphones=microphones, max_sources=1) if len(microphones) == 1 else settings


def _told_by(scene: Path, geometry: bool, count: bool) -> dict[str, Any]:
    told: dict[str, Any] = {}
    if geometry and (mics := read_facts(scene).get("mics")) is not None:
        check_units(mics := checked_fields({"mics": mics}, str(scene / FACTS))["mics"], str(scene / FACTS))
        told["array"] = mics
    if count:
        with open_audio(scene / REFERENCES) as references:
            told["sources"] = len(talking(read_facts(scene).get("turns"), references.channels, scene)) or None
    return told


@contextmanager
def _opened(inputs: Sequence[Path], settings: Settings, join: bool) -> Iterator[tuple[Reader, Settings]]:
    first, *others = inputs
    if first.is_dir() and not others:
        with open_recording(first) as recording:
            yield recording.audio, settings.over(recording.settings, wiring_only=True)
        return
    option = "--join" if join else "--merge"
    if any(path.is_dir() for path in inputs):
        raise InputError(f"{option} takes audio files, not folders")
    if twice := [path for path, count in Counter(path.resolve() for path in inputs).items() if count > 1]:
        raise InputError(f"{option} was given {twice[0]} twice")
    with ExitStack() as stack:
        parts = [stack.enter_context(open_audio(path)) for path in inputs]
        yield (joined if join else merged)(inputs, parts) if others else parts[0], settings


def _exporting_features(
    pieces: Iterator[Piece], run: Run, propagation: Propagation, out: OutputFolder
) -> Iterator[Piece]:
    from rtbss.recognition.export import FeatureCollector

    collector = FeatureCollector(run.rate, propagation)
    for piece in pieces:
        collector.add(piece, run.result.extras if run.result else None)
        yield piece
    for id in collector.finish():
        out.write_arrays(f"features{id}.npz", collector.arrays(id))
