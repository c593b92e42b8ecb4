"""rtbss evaluate"""

import json
from pathlib import Path
from typing import Annotated

import typer


def command(
    references: Annotated[
        Path,
        typer.Argument(
            metavar="REFERENCES", help="A scene's folder, a file with a channel per source, or a folder of audio files."
        ),
    ],
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULT", help="Output folders, or files with a channel per source.")
    ],
    mix: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The mixture, for the gain. Default: the scene's.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Score results against references: SDR, SIR, SAR, SI-SDR and its gain, in dB."""
    from rtbss.offline.evaluate import MEASURES, evaluate, means

    scored = list(zip(map(str, results), evaluate(references, results, mix), strict=True))
    if as_json:
        rows = [
            {"result": name, "sources": [vars(s) for s in scores], "mean": means(scores)} for name, scores in scored
        ]
        print(json.dumps(rows, indent=1))
        return
    table = [["reference", "result", "output", "SDR", "SIR", "SAR", "SI-SDR", "gain"]]
    # One reference's rows stand together, so that results can be compared at a glance.
    lines = [(name, vars(scores[n])) for n in range(len(scored[0][1])) for name, scores in scored]
    lines += [(name, {"reference": "mean", "output": "", **means(scores)}) for name, scores in scored]
    for name, row in lines:
        figures = ["-" if row[measure] is None else f"{row[measure]:.1f}" for measure in MEASURES]
        table.append([row["reference"], name, "(missing)" if row["output"] is None else row["output"], *figures])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("  ".join(f"{cell:{'<' if n < 3 else '>'}{widths[n]}}" for n, cell in enumerate(cells)))
