"""Write results.csv, the exported tables and one HTML file that opens offline."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from absa_ray.data.dataset import SplitConfig
from absa_ray.experiments.store.folder import FULL
from absa_ray.io import latex
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import Folder
from absa_ray.io.tables import Table
from absa_ray.reports.experiment import ExperimentReport
from absa_ray.reports.sections import Groups, Section, compared
from absa_ray.tasks import Task

PAGE, _RESULTS = "report.html", "results.csv"


def write_report(study: ExperimentReport) -> list[Section]:
    results, sections = study.results(), study.sections()
    table = Table("results", list(results), results.to_numpy(na_value=None).tolist())
    # It skips, since a table that a user has edited must not fail a finished experiment.
    output = OutputFolder(study.folder.out, "report", lambda out: [PAGE, _RESULTS, *_offered(out)], skips=True)
    with output.draft() as draft:
        (draft / _RESULTS).write_bytes(table.csv().encode())
        _write(draft, f"absa-ray {study.plan.command}: {study.plan.name}", sections)
    return sections


def write_comparison(studies: Sequence[ExperimentReport], out: Folder) -> list[Section]:
    """Each folder's winning arm, or winning trial, against the first folder's, wherever data, split and task agree."""
    by_data: dict[tuple[str, SplitConfig, Task], tuple[str, ExperimentReport, Groups]] = {}
    for study in studies:
        split = SplitConfig.model_validate(study.plan.config["split"])  # a format may lack a later setting
        for data, fingerprint in study.plan.data.items():
            groups = by_data.setdefault((fingerprint, split, study.plan.task), (data, study, {}))[2]
            name = Path(str(study.folder.out)).name
            suffix = "" if study.winning_arm == FULL else f" ({study.winning_arm})"
            name = str(study.folder.out) if name + suffix in groups else name
            groups[name + suffix] = study.groups(data).get(study.winning_arm, [])
    sections = [compared(data, groups, {}, study.plan, single_runs=True) for data, study, groups in by_data.values()]
    with OutputFolder(out, "report", _offered).draft() as draft:
        _write(draft, "absa-ray: a comparison of runs", sections)
    return sections


def _forms(table: Table, name: str) -> list[tuple[str, str, str]]:
    """Each with its title and its file's suffix."""
    return [
        ("CSV", "csv", table.csv()),
        ("Markdown", "md", table.markdown()),
        ("LaTeX", "tex", latex.tabular(table)),
        ("LaTeX for a paper", "paper.tex", latex.for_a_paper(table, name)),
    ]


def _offered(out: Folder) -> list[str]:
    """The report's page and the tables that it offers, if the page is there. Any other file is the user's."""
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
        for _, suffix, text in _forms(table, name):
            (draft / f"tables/{name}.{suffix}").write_bytes(text.encode())

    templates = jinja2.Environment(loader=jinja2.PackageLoader("absa_ray.reports", "."), autoescape=True)
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["file_name"] = lambda table: next(name for name, own in names.items() if own is table)
    templates.filters["forms"] = lambda table: _forms(table, templates.filters["file_name"](table))
    (draft / PAGE).write_bytes(
        templates.get_template("report.html.jinja").render(title=title, sections=sections).encode()
    )
