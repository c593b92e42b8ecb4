"""The headline table: SI-SDR gain in dB of the live engine and `auto`, beside other libraries.

    python -m benchmarks.quality [SCENES ...] [--systems NAME ...]

With no SCENES, it draws its own from the bundled voices. A scene's family is the first word of its name.
rtbss is given the array and finds the count; in brackets is how often that is right. A talker with no output of
rtbss scores -30 dB. The peers are favoured: they are told the count, with one more for the noise; only their best
outputs are judged; and the microphone stands in for an output that they lack.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import rtbss
from benchmarks.scoring import Scene, gains, load_scene, scene_folders
from rtbss.cli.progress import progress_bar
from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.offline.bundled import voice
from rtbss.offline.scenes.draw import draw_array

FAMILIES = {  # what each is, and its talkers in turn
    "talk": ("A conversation", (2, 3, 4)),
    "roam": ("The same, with a walker", (2, 3)),
    "cross": ("All talk at once", (2, 3)),
    "noise": ("Beside a loud noise", (1, 2)),
    "empty": ("Noise, and nobody", ()),
}
RATE, SECONDS, ITERATIONS = 16000, 30, 30
PEER_FRAME = 0.256  # seconds, overlapping by three quarters


def drawn(count: int, seed: int) -> Iterator[Scene]:
    for family, (kind, (_, talkers)) in enumerate(FAMILIES.items()):
        for number in range(count if talkers else 0):
            rng, people = np.random.default_rng([seed, family, number]), talkers[number % len(talkers)]
            while len(mics := draw_array(rng)) < people:  # or AuxIVA could not take part
                pass
            voices = [voice(int(n), RATE) for n in rng.permutation(max(people, 3))[:people]]
            made = rtbss.simulate(voices, mics, kind=kind, seconds=SECONDS, seed=int(rng.integers(2**32)))
            yield Scene(f"{kind}-{number}", RATE, made.mix, made.references, made.mics, {})


def ours(method: str, scene: Scene) -> np.ndarray:
    return rtbss.separate(scene.mix, scene.rate, method, array=scene.mics).sources


def peer(separate, scene: Scene) -> np.ndarray:
    """`separate(spectra, sources)` takes and gives (frames, bins, channels)."""
    size = frame_size(PEER_FRAME, scene.rate)
    spectra = stft(scene.mix, size, size // 4).swapaxes(1, 2).astype(complex)
    np.random.seed(0)  # noqa: NPY002 - pyroomacoustics draws from the global generator
    outputs = np.nan_to_num(separate(spectra / spectra.std(), scene.talkers + 1))
    sources = istft(outputs.swapaxes(1, 2).astype(np.complex64), size // 4, len(scene.mix))
    return np.hstack([sources, np.tile(scene.mix[:, :1], max(scene.talkers - sources.shape[1], 0))])


def online_auxiva(spectra: np.ndarray, sources: int) -> np.ndarray:
    from oobss import OnlineAuxIVA

    state = OnlineAuxIVA(spectra.shape[2], spectra.shape[1], forget=0.98, inner_iter=1, cov_scale=1e-2)
    return np.array([state.process_frame(np.ascontiguousarray(frame)) for frame in spectra])


def auxiva(spectra: np.ndarray, sources: int) -> np.ndarray:
    from pyroomacoustics import bss

    return bss.auxiva(spectra, min(sources, spectra.shape[2]), ITERATIONS, model="gauss")


def fastmnmf(spectra: np.ndarray, sources: int) -> np.ndarray:
    from pyroomacoustics import bss

    return bss.fastmnmf2(spectra, sources, ITERATIONS)


SYSTEMS = {
    "live": ("rtbss live", partial(ours, "stream")),
    "oobss": ("oobss OnlineAuxIVA, live", partial(peer, online_auxiva)),
    "auto": ("rtbss `auto`", partial(ours, "auto")),
    "auxiva": ("pyroomacoustics AuxIVA", partial(peer, auxiva)),
    "fastmnmf": ("pyroomacoustics FastMNMF2", partial(peer, fastmnmf)),
}
COUNTING = ("live", "auto")


def measure(system: str, scene: Scene) -> tuple[float, bool]:
    """The mean gain, and whether the count is right."""
    talkers = scene.talkers if scene.references.any() else 0
    if not talkers and system not in COUNTING:
        return np.nan, False
    outputs = SYSTEMS[system][1](scene)
    return gains(scene.mix, scene.references, outputs).mean() if talkers else np.nan, outputs.shape[1] == talkers


def cell(system: str, rows: list[tuple[float, bool]]) -> str:
    gain, right = np.mean(rows, 0)
    return (("" if np.isnan(gain) else f"{gain:.1f}") + (f" ({right:.0%})" if system in COUNTING else "")).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="*", help="folders of scenes")
    parser.add_argument("--systems", nargs="+", default=list(SYSTEMS), choices=SYSTEMS)
    parser.add_argument("--families", nargs="+", default=[], help="of SCENES: names, or their beginnings")
    parser.add_argument("--count", type=int, default=4, help="scenes to draw of each family")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    folders = [folder for root in args.scenes for folder in scene_folders(root, args.families)]
    total = len(folders) if args.scenes else args.count * sum(bool(talkers) for _, talkers in FAMILIES.values())
    if total < 1:
        parser.exit(1, "there are no scenes: each is a folder with mix.wav, images.wav and scene.json\n")
    results: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    with progress_bar("Separating") as progress:
        for number, scene in enumerate(map(load_scene, folders) if folders else drawn(args.count, args.seed), 1):
            for system in args.systems:
                results[scene.name.split("-")[0]][system].append(measure(system, scene))
            progress(number / total)
    table = [["Scenes", *(SYSTEMS[system][0] for system in args.systems)]]
    for family, rows in results.items():
        name = f"{FAMILIES.get(family, [family])[0]} ({len(rows[args.systems[0]])})"
        table.append([name, *(cell(system, rows[system]) for system in args.systems)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table[0], ["-" * width for width in widths], *table[1:]:
        print("| " + " | ".join(map(str.ljust, cells, widths, strict=True)) + " |")


if __name__ == "__main__":
    main()
