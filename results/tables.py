"""A page's table stands between `<!-- results: NAME ... -->` and `<!-- end -->`.

NAME:A,B takes only the arms or data sets A and B. A_title=NAME gives its rows that title.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from absa_ray.evaluation.metrics import EXTRACTION_METRICS
from absa_ray.io.tables import Table

FOLDER = Path(__file__).parent
PAGES = tuple(FOLDER.parent / page for page in ("README.md", "docs/reproduction.md", "docs/quality.md"))
GAP = ("estimate", "low", "high")


def _read(source: str) -> pd.DataFrame:
    """As text, so that a table shown as it is keeps its digits."""
    name, _, chosen = source.rpartition("=")[2].partition(":")
    runs = pd.read_csv(FOLDER / f"{name}.csv", dtype=str, keep_default_na=False)
    return runs[runs[["arm", "data"]].isin(chosen.split(",")).any(axis=1)] if chosen else runs


def _spread(scores: pd.Series) -> str:
    if not scores.iloc[0]:
        return ""
    values = scores.astype(float)
    return f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")


def _pair(run: pd.Series, whose: str) -> str:
    values = (run[f"{whose}_{name}"] for name in ("accuracy", "macro_f1"))
    return " / ".join(f"{float(value):.2f}" for value in values if value)


def _row(runs: pd.DataFrame) -> dict[str, str]:
    first = runs.iloc[0]
    gap = [float(first[f"gap_{name}"]) for name in GAP] if first["verdict"] else None
    found = [metric for metric in EXTRACTION_METRICS if metric.key in runs]
    return {
        "Model": first["model"],
        "On": first["encoder"],
        "Data": first["data"] + (", pooled" if first["pooled"] == "True" else ""),
        "Arm": first["arm"],
        "Seeds": str(len(runs)),
        **{metric.title.capitalize().replace("f1", "F1"): _spread(runs[metric.key]) for metric in found},
        "Accuracy": _spread(runs["accuracy"]),
        "Macro-F1": _spread(runs["macro_f1"]),
        "Robustness": _spread(runs["robustness"]),
        "Paper": _pair(first, "paper"),
        "Majority label": _pair(first, "majority"),
        "Δ labelled F1" if found else "Δ macro-F1": "{:+.2f} ({:+.2f}, {:+.2f})".format(*gap) if gap else "",
        "Verdict": first["verdict"],
    }


def _table(sources: Sequence[str]) -> str:
    """One grid's table leaves out what its rows share, and the page says that. Several grids have no common `full`."""
    if "arm" in (table := _read(sources[0])):  # any other file is shown as it is
        table = pd.DataFrame(
            {"Run": source.rpartition("=")[0].replace("_", " ")} | _row(runs)
            for source in sources
            for _, runs in _read(source).groupby(["data", "arm"], sort=False)
        )
        shared = [name for name in ("Model", "On", "Data") if table[name].nunique() == 1]
        alone = shared if "Model" in shared else [*shared, "Arm"]
        table = table.drop(columns=["Arm", *table.filter(like="Δ"), "Verdict"] if len(sources) > 1 else alone)
    return Table.of("", table.fillna("").to_dict("records")).markdown()


def refreshed(page: str) -> str:
    return re.sub(
        r"(<!-- results: (.*?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{_table(found[2].split())}\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


def store(name: str, rows: pd.DataFrame) -> None:
    rows.to_csv(FOLDER / f"{name}.csv", index=False, lineterminator="\n")
    for page in PAGES:
        page.write_text(refreshed(page.read_text("utf-8")), "utf-8")
