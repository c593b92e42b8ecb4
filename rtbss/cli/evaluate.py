"""rtbss evaluate"""

import csv
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rtbss.errors import InputError

if TYPE_CHECKING:
    from rtbss.offline.evaluate import Evaluation

Row = dict[str, Any]
_LABELS = ("scene", "reference", "result", "output")
_FIGURES = {  # each one's heading in a table, and its format
    "talkers": ("talkers", "d"),
    "outputs": ("outputs", "d"),
    "missed": ("missed", "d"),
    "count_right": ("counted", ".0%"),
    "sdr": ("SDR", ".1f"),
    "sir": ("SIR", ".1f"),
    "sar": ("SAR", ".1f"),
    "si_sdr": ("SI-SDR", ".1f"),
    "si_sdr_gain": ("gain", ".1f"),
    "pesq": ("PESQ", ".2f"),
    "pesq_gain": ("gain", ".2f"),
    "stoi": ("STOI", ".3f"),
    "stoi_gain": ("gain", ".3f"),
    "der": ("DER", ".1f"),
}


def command(
    references: Annotated[
        Path,
        typer.Argument(
            metavar="REFERENCES",
            help="A scene, a folder of scenes, a file with a channel per source, or a folder of audio files.",
        ),
    ],
    results: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULT", help="Output folders, or files with a channel per source; for scenes, folders of those."
        ),
    ],
    mix: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The mixture, for the gain. Default: the scene's.")
    ] = None,
    perceptual: Annotated[bool, typer.Option("--perceptual", help="Add PESQ and STOI; needs that extra.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")] = False,
) -> None:
    """Score results against references: SDR, SIR, SAR, SI-SDR and its gain in dB, the count, and the DER in percent."""
    from rtbss.cli.progress import progress_bar
    from rtbss.offline.evaluate import evaluate

    if as_json and as_csv:
        raise InputError("give --json or --csv, not both")
    scored = []
    for result in results:
        with progress_bar(f"Scoring {result}") as progress:
            scored.append(
                (str(result), evaluate(references, result, mix=mix, perceptual=perceptual, progress=progress))
            )
    if as_json:
        print(json.dumps([{"result": name} | _plain(one) for name, one in scored], indent=1))
    else:
        rows = _by_scene(scored) if scored[0][1].scenes else _by_reference(scored)
        (_print_csv if as_csv else _print_table)(rows, [name for name in (*_LABELS, *_FIGURES) if name in rows[-1]])


def _counts(one: Evaluation) -> Row:
    return {"talkers": len(one.sources), "outputs": one.outputs, "missed": one.missed}


def _plain(one: Evaluation) -> Row:
    if one.scenes:
        parts = {"scenes": [{"scene": name} | _plain(scene) for name, scene in one.scenes.items()]}
    else:
        kept = (*_LABELS, *one.mean)
        parts = {"sources": [{name: value for name, value in vars(s).items() if name in kept} for s in one.sources]}
    return parts | _counts(one) | {"mean": one.mean}


# In both, the results' rows for one scene or reference stand together, so that they can be compared at a glance.
def _by_scene(scored: list[tuple[str, Evaluation]]) -> list[Row]:
    lines = [(scene, name, (one.scenes or {})[scene]) for scene in scored[0][1].scenes or () for name, one in scored]
    lines += [("mean", name, one) for name, one in scored]
    return [{"scene": scene, "result": name} | _counts(one) | one.mean for scene, name, one in lines]


def _by_reference(scored: list[tuple[str, Evaluation]]) -> list[Row]:
    rows = [{"result": name} | vars(one.sources[n]) for n in range(len(scored[0][1].sources)) for name, one in scored]
    counting = not rows or any(one.mean["der"] is not None for _, one in scored)
    for name, one in scored:
        means = {measure: value for measure, value in one.mean.items() if measure not in ("der", "count_right")}
        counts = {"talkers": len(one.sources), "outputs": one.outputs, "der": one.mean["der"]} if counting else {}
        rows.append({"reference": "mean", "result": name, "output": ""} | means | counts)
    return rows


def _print_csv(rows: list[Row], columns: list[str]) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, str):  # a spreadsheet would take such a name for a formula
            return f"./{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return value and round(value, 4)

    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [columns, *([cell(row.get(name)) for name in columns] for row in rows)]
    )


def _print_table(rows: list[Row], columns: list[str]) -> None:
    def cell(row: Row, name: str) -> str:
        if (value := row.get(name, "")) is None:
            return "(missing)" if name == "output" else "-"
        return value if isinstance(value, str) else format(value, _FIGURES[name][1])

    if "reference" in columns:  # the counts are only in the last rows
        columns.sort(key=lambda name: name in ("talkers", "outputs", "der"))
    table = [
        [_FIGURES.get(name, [name])[0] for name in columns],
        *([cell(row, name) for name in columns] for row in rows),
    ]
    forms = [
        f"{'<' if name in _LABELS else '>'}{max(map(len, cells))}" for name, *cells in zip(columns, *table, strict=True)
    ]
    for cells in table:
        print("  ".join(map(format, cells, forms, strict=True)).rstrip())
