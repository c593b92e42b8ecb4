"""How fast rtbss is. Run it from the repository, on an idle Linux machine, with the `bench` and `test` extras.

python -m benchmarks.speed targets [PART ...]          each target beside its measurement
python -m benchmarks.speed grid [ENTRY ...] [...]      commands, methods and calls, by length, microphones and rate
python -m benchmarks.speed peers SCENES [NAME ...]     quality and time beside other libraries, on your scenes
python -m benchmarks.speed beside CHECKOUT             auto and the first demo, over those of an earlier version
"""

import argparse
from pathlib import Path

from benchmarks.scoring import load_scene, scene_folders
from benchmarks.speed import engine, files, grid, startup


def _peers():
    """Only these need all of the `bench` extra."""
    from benchmarks.speed import peers

    return peers


# Those that read the wall clock come first.
PARTS = {
    "cores": grid.cores,
    "auto": files.auto,
    "transcript": files.transcript,
    "start": startup.figures,
    "engine": engine.figures,
    "large": engine.large,
    "narrow": engine.narrow,
    "peers": lambda: _peers().figures(),
    "growth": grid.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    targets, cells, pairs = (commands.add_parser(name) for name in ("targets", "grid", "peers"))
    targets.add_argument("parts", nargs="*", help=f"default: all of {', '.join(PARTS)}")
    cells.add_argument(
        "entries", nargs="*", help=f"names or their beginnings; default: all of {', '.join(grid.ENTRIES)}"
    )
    for name, values in grid.AXES.items():
        cells.add_argument(f"--{name}", type=int, nargs="+", default=values, help=f"default: {values}")
    pairs.add_argument("scenes", type=Path)
    pairs.add_argument("names", nargs="*", help="scene names or their beginnings; default: all")
    pairs.add_argument("--pairs", nargs="+", default=[""], help="words in the pairs' names; default: all")
    pairs.add_argument("--seconds", type=int, default=10, help="of each scene")
    commands.add_parser("beside").add_argument("checkout", type=Path, help="with its own .venv")
    args = parser.parse_args()
    if args.command == "targets":
        if unknown := set(args.parts) - PARTS.keys():
            parser.error(f"there is no part {min(unknown)}")
        lines = (figure for part in args.parts or PARTS for figure in PARTS[part]())
    elif args.command == "beside":
        lines = files.beside(args.checkout)
    elif args.command == "grid":
        entries = [entry for entry in grid.ENTRIES if entry.startswith(tuple(args.entries or [""]))]
        lines = grid.table(entries, *(getattr(args, name) for name in grid.AXES))
    else:
        scenes = [load_scene(folder) for folder in scene_folders(args.scenes, args.names)]
        lines = _peers().table(scenes, args.pairs, args.seconds)
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    main()
