"""rtbss demo"""

from pathlib import Path
from typing import Annotated

import typer

from rtbss.cli.options import Overwrite
from rtbss.errors import DeviceError
from rtbss.settings import Settings


def command(
    folder: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="The output folder.")] = Path("rtbss-demo"),
    overwrite: Overwrite = False,
    no_gui: Annotated[bool, typer.Option("--no-gui", help="Only write the files.")] = False,
) -> None:
    """Separate the bundled recording with the live engine, and open the dashboard if there is a screen."""
    from rtbss.cli.progress import progress_bar
    from rtbss.offline.bundled import DEMO, DEMO_ARRAY
    from rtbss.offline.demo import run_demo
    from rtbss.spatial.arrays import load_array

    print("Three talkers in a simulated room, at 4 microphones: one walks, and one comes in late.")
    print("The first run compiles the engine, which takes a little while.", flush=True)
    with progress_bar("Separating") as progress:
        outcome, scores = run_demo(folder, progress, overwrite)
    print(
        f"Wrote {outcome.sources} sources to {folder}, beside the mixture (mix.flac) and who spoke when (turns.rttm)."
    )
    for number, score in enumerate(scores, 1):
        found = (
            f"{score.output}.wav, {score.si_sdr_gain:+.1f} dB SI-SDR over the microphone" if score.output else "lost"
        )
        print(f"  talker {number}: {found}", flush=True)
    if no_gui:
        return
    from rtbss.cli.gui import open_dashboard, screen_obstacle
    from rtbss.live.plan import Plan

    if obstacle := screen_obstacle() or _audio_obstacle():
        print(f"The dashboard was not opened: {obstacle}.")
    else:
        open_dashboard(Plan(file=DEMO, settings=Settings(array=load_array(DEMO_ARRAY)), loop=True))


def _audio_obstacle() -> str | None:
    from rtbss.io.devices import list_devices

    try:
        list_devices("output")
    except DeviceError as error:
        return str(error)
    return None
