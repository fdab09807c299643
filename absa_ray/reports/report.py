"""Write results.csv, the exported tables, figures and predictions, and one HTML file that opens offline."""

import base64
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from absa_ray.data.dataset import SplitConfig
from absa_ray.data.problems import counted
from absa_ray.experiments.store.folder import FULL, Plan, RunRecord
from absa_ray.io import latex
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import Folder
from absa_ray.io.tables import Table
from absa_ray.reports.experiment import ExperimentReport
from absa_ray.reports.figures import Plot
from absa_ray.reports.sections import Section, arms_section, section_titles
from absa_ray.tasks import Task

log = logging.getLogger(__name__)

PAGE, _RESULTS = "report.html", "results.csv"


def write_report(report: ExperimentReport) -> list[Section]:
    results, sections = report.results(), report.sections()
    table = Table("results", list(results), results.to_numpy(na_value=None).tolist())
    # A table that a user has edited is skipped, not refused: it must not fail a finished experiment.
    output = OutputFolder(report.folder.out, "report", lambda out: [PAGE, _RESULTS, *_own_files(out)], skips=True)
    with output.draft() as draft:
        (draft / _RESULTS).write_bytes(table.csv().encode())
        for name, predictions in report.prediction_tables():
            (draft / "predictions").mkdir(exist_ok=True)
            (draft / f"predictions/{name}.csv").write_bytes(predictions.csv().encode(errors="backslashreplace"))
        for name, rows, content in report.label_errors():
            (draft / name).write_bytes(content)
            log.info("Cross-validation doubts %s. To check them, open %s", counted(rows, "label"), output.folder / name)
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
    return write_page(sections, out)


def write_page(sections: list[Section], out: Folder) -> list[Section]:
    """Write the page of a comparison, with its tables and figures."""
    with OutputFolder(out, "report", _own_files).draft() as draft:
        _write(draft, "absa-ray: a comparison of runs", sections)
    return sections


def _exports(item: Table | Plot, name: str) -> list[tuple[str, str, str, bytes]]:
    """Return each format that the page offers: its name, its file suffix, its media type and the content."""
    if isinstance(item, Plot):
        return [
            ("PDF", "pdf", "application/pdf", item.files["pdf"]),
            ("SVG", "svg", "image/svg+xml", item.files["svg"]),
        ]
    texts = [
        ("CSV", "csv", item.csv()),
        ("Markdown", "md", item.markdown()),
        ("LaTeX", "tex", latex.tabular(item)),
        ("LaTeX for a paper", "paper.tex", latex.for_a_paper(item, name)),
    ]
    return [(kind, suffix, "text/plain;charset=utf-8", text.encode()) for kind, suffix, text in texts]


def _own_files(out: Folder) -> list[str]:
    """List the page of a report in `out`, and the files that it links to. Any other file is the user's."""
    page = out.read(PAGE).decode(errors="replace") if out.has(PAGE) else ""
    names = re.findall(r'<a download="([\w-][\w.-]*)"', page)
    files = [f"{'figures' if name.endswith(('.pdf', '.svg')) else 'tables'}/{name}" for name in names]
    return [PAGE, *files] if "<title>absa-ray" in page else []


def _write(draft: Path, title: str, sections: Sequence[Section]) -> None:
    names = dict[str, Table | Plot]()
    for item in (item for section in sections for item in (*section.summary, *section.details)):
        name = re.sub(r"\W+", "-", item.title.lower()).strip("-")[:100]
        names[name := f"{name}-{len(names)}" if name in names else name] = item
        (folder := draft / ("figures" if isinstance(item, Plot) else "tables")).mkdir(exist_ok=True)
        for _, suffix, _, content in _exports(item, name):
            (folder / f"{name}.{suffix}").write_bytes(content)

    templates = jinja2.Environment(loader=jinja2.PackageLoader("absa_ray.reports", "."), autoescape=True)
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["file_name"] = lambda table: next(name for name, own in names.items() if own is table)
    templates.filters["exports"] = lambda table: _exports(table, templates.filters["file_name"](table))
    (draft / PAGE).write_bytes(
        templates.get_template("report.html.jinja").render(title=title, sections=sections).encode()
    )
