"""Write results.csv, the exported tables and one HTML file that opens offline."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from absa_ray.data.dataset import SplitConfig
from absa_ray.experiments.store.folder import FULL, Plan, RunRecord
from absa_ray.io import latex
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import Folder
from absa_ray.io.tables import Table
from absa_ray.reports.experiment import ExperimentReport
from absa_ray.reports.sections import Section, arms_section, section_titles
from absa_ray.tasks import Task

PAGE, _RESULTS = "report.html", "results.csv"


def write_report(report: ExperimentReport) -> list[Section]:
    results, sections = report.results(), report.sections()
    table = Table("results", list(results), results.to_numpy(na_value=None).tolist())
    # A table that a user has edited is skipped, not refused: it must not fail a finished experiment.
    output = OutputFolder(report.folder.out, "report", lambda out: [PAGE, _RESULTS, *_own_files(out)], skips=True)
    with output.draft() as draft:
        (draft / _RESULTS).write_bytes(table.csv().encode())
        _write(draft, f"absa-ray {report.plan.command}: {report.plan.name}", sections)
    return sections


class _Comparable(NamedTuple):
    """The folders whose data, split and task agree."""

    data: str
    plan: Plan  # the first folder's
    runs: dict[str, Sequence[RunRecord | None]]  # by the folder's name


def write_comparison(reports: Sequence[ExperimentReport], out: Folder) -> list[Section]:
    """Compare each folder's winning arm or trial with the first folder's, wherever data, split and task agree."""
    comparable: dict[tuple[str, SplitConfig, Task], _Comparable] = {}
    for report in reports:
        plan, arm = report.plan, report.winning_arm
        split = SplitConfig.model_validate(plan.config["split"])  # fills in the settings that an older format lacks
        for data, fingerprint in plan.data.items():
            runs = comparable.setdefault((fingerprint, split, plan.task), _Comparable(data, plan, {})).runs
            name, suffix = Path(str(report.folder.out)).name, "" if arm == FULL else f" ({arm})"
            name = str(report.folder.out) if name + suffix in runs else name
            runs[name + suffix] = report.groups(data).get(arm, [])
    titles = section_titles([(one.data, one.runs) for one in comparable.values()])
    sections = [
        arms_section(one.data, title, one.runs, one.plan, {}, single_runs=True)
        for one, title in zip(comparable.values(), titles)
    ]
    with OutputFolder(out, "report", _own_files).draft() as draft:
        _write(draft, "absa-ray: a comparison of runs", sections)
    return sections


def _exports(table: Table, name: str) -> list[tuple[str, str, str]]:
    """Return the table in each format that the page offers: the format's name, its file suffix and the text."""
    return [
        ("CSV", "csv", table.csv()),
        ("Markdown", "md", table.markdown()),
        ("LaTeX", "tex", latex.tabular(table)),
        ("LaTeX for a paper", "paper.tex", latex.for_a_paper(table, name)),
    ]


def _own_files(out: Folder) -> list[str]:
    """List the page of a report in `out`, and the tables that it links to. Any other file is the user's."""
    page = out.read(PAGE).decode(errors="replace") if out.has(PAGE) else ""
    tables = [f"tables/{name}" for name in re.findall(r'<a download="([\w-][\w.-]*)"', page)]
    return [PAGE, *tables] if "<title>absa-ray" in page else []


def _write(draft: Path, title: str, sections: Sequence[Section]) -> None:
    tables = [item for section in sections for item in (*section.summary, *section.details) if isinstance(item, Table)]
    names = dict[str, Table]()
    (draft / "tables").mkdir()
    for table in tables:
        name = re.sub(r"\W+", "-", table.title.lower()).strip("-")[:100]
        names[name := f"{name}-{len(names)}" if name in names else name] = table
        for _, suffix, text in _exports(table, name):
            (draft / f"tables/{name}.{suffix}").write_bytes(text.encode())

    templates = jinja2.Environment(loader=jinja2.PackageLoader("absa_ray.reports", "."), autoescape=True)
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["file_name"] = lambda table: next(name for name, own in names.items() if own is table)
    templates.filters["exports"] = lambda table: _exports(table, templates.filters["file_name"](table))
    (draft / PAGE).write_bytes(
        templates.get_template("report.html.jinja").render(title=title, sections=sections).encode()
    )
