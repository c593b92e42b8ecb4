"""The bundled recording through the live engine."""

from collections.abc import Callable
from pathlib import Path

from rtbss.offline.bundled import DEMO, DEMO_ARRAY, DEMO_REFERENCES
from rtbss.offline.evaluate import Score, evaluate
from rtbss.offline.separate import Outcome, separate_files
from rtbss.settings import Settings
from rtbss.spatial.arrays import load_array


def run_demo(folder: Path, progress: Callable[[float], None], overwrite: bool = False) -> tuple[Outcome, list[Score]]:
    """Write the results, with copies of the mixture, its references and its array to try other commands on."""
    copies = {"mix.flac": DEMO, "references.flac": DEMO_REFERENCES, "array.json": DEMO_ARRAY}
    settings = Settings(array=load_array(DEMO_ARRAY))
    outcome = separate_files([DEMO], folder, "stream", settings, copies=copies, overwrite=overwrite, progress=progress)
    return outcome, list(evaluate(DEMO_REFERENCES, folder, mix=DEMO).sources)
