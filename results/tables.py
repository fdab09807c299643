"""A page's table stands between `<!-- results: NAME ... -->` and `<!-- end -->`. A NAME may be NAME:ARM,ARM."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from absa_ray.reporting.tables import Table

FOLDER = Path(__file__).parent
PAGES = (FOLDER.parent / "README.md", FOLDER.parent / "docs/results.md")
GAP = ("estimate", "low", "high")

Run = dict[str, str]


def _read(source: str) -> list[Run]:
    name, _, chosen = source.partition(":")
    with (FOLDER / f"{name}.csv").open() as file:
        return [run for run in csv.DictReader(file) if not chosen or run["arm"] in chosen.split(",")]


def _arms(source: str) -> list[list[Run]]:
    arms: dict[tuple[str, str], list[Run]] = {}
    for run in _read(source):
        arms.setdefault((run["data"], run["arm"]), []).append(run)
    return list(arms.values())


def _spread(runs: Sequence[Run], column: str) -> str:
    values = [float(run[column]) for run in runs]
    return f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def _row(runs: Sequence[Run]) -> dict[str, str]:
    first = runs[0]
    gap = [float(first[f"gap_{name}"]) for name in GAP] if first["verdict"] else None
    return {
        "Model": first["model"],
        "On": first["encoder"],
        "Data": first["data"],
        "Arm": first["arm"],
        "Seeds": str(len(runs)),
        "Accuracy": _spread(runs, "test_accuracy"),
        "Macro-F1": _spread(runs, "test_macro_f1"),
        "Paper": " / ".join(f"{float(first[key]):.2f}" for key in ("paper_accuracy", "paper_macro_f1") if first[key]),
        "Δ macro-F1": "{:+.2f} ({:+.2f}, {:+.2f})".format(*gap) if gap else "",
        "Verdict": first["verdict"],
    }


def _table(sources: Sequence[str]) -> str:
    """One grid's table leaves out what its rows share, and the page says that. Several grids have no common `full`."""
    if "arm" not in (first := _read(sources[0]))[0]:  # no grid, and shown as it is
        return Table.of("", first).markdown()
    rows = [_row(runs) for source in sources for runs in _arms(source)]
    if len(sources) > 1:
        hidden = {"Arm", "Δ macro-F1", "Verdict"}
    else:
        hidden = {name for name in ("Model", "On", "Data") if len({row[name] for row in rows}) == 1}
        hidden |= set() if "Model" in hidden else {"Arm"}
    return Table.of("", [{name: cell for name, cell in row.items() if name not in hidden} for row in rows]).markdown()


def refreshed(page: str) -> str:
    return re.sub(
        r"(<!-- results: (.*?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{_table(found[2].split())}\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


def store(name: str, rows: Sequence[dict[str, Any]]) -> None:
    with (FOLDER / f"{name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    for page in PAGES:
        page.write_text(refreshed(page.read_text("utf-8")), "utf-8")
