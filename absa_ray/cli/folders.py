"""report, runs, ensemble and export, which work on what runs have left."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from absa_ray.cli.options import AsJson, Model
from absa_ray.cli.terminal import printable, show_tables
from absa_ray.errors import UserError


def report(
    folders: Annotated[list[str], Argument(metavar="DIR...", help="Folders of runs, finished or not.")],
    out: Annotated[str, Option(help="Where a comparison of several goes.")] = "comparison",
) -> None:
    """Rebuild each run's report and, given several, compare them with the first."""
    from absa_ray.experiments.store.folder import PLAN, ExperimentFolder
    from absa_ray.io.storage import open_folder
    from absa_ray.reports.experiment import ExperimentReport
    from absa_ray.reports.report import PAGE, write_comparison, write_report

    studies, target = [ExperimentReport(ExperimentFolder(open_folder(folder))) for folder in folders], open_folder(out)
    if len(studies) > 1 and target.has(PLAN):
        raise UserError(f"{target} holds a run and its own report. Choose another --out for the comparison.")
    for study in studies:
        show_tables(table for section in write_report(study) for table in section.summary)
        print(f"\nReport: {study.folder.out / PAGE}")
    if len(studies) > 1:
        show_tables(table for section in write_comparison(studies, target) for table in section.summary)
        print(f"\nComparison: {target / PAGE}")


def runs(
    folders: Annotated[
        list[str] | None, Argument(metavar="[DIR...]", help="Where to look. By default ./runs and ABSA_RAY_STORAGE.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List experiments, with the scores of their best models."""
    from absa_ray.io.storage import default_storage, open_folder
    from absa_ray.reports.listing import experiments_in, experiments_table

    places = list(map(open_folder, folders or ["runs"] * Path("runs").is_dir())) + [default_storage()] * (not folders)
    if absent := [place for place in places if folders and not place.has("")]:
        raise UserError(f"There is no folder {absent[0]}.")
    rows = experiments_in(places)
    if as_json:
        print(json.dumps(rows, indent=1))
    elif rows:
        show_tables([experiments_table(rows)])
    else:
        print(printable(f"No experiment in {' or '.join(map(str, places))}."))


def ensemble(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Bundles, or runs' folders for all that they kept.")
    ],
    out: Annotated[str, Option(help="A new folder or storage URI, or an earlier ensemble's.")],
    arm: Annotated[str | None, Option(help="Of a grid, only this arm's models.")] = None,
) -> None:
    """Average models into one bundle, which predicts, serves and teaches like any other."""
    from absa_ray.bundle.ensembles import averaged
    from absa_ray.bundle.files import read_bundle
    from absa_ray.bundle.manifest import MANIFEST
    from absa_ray.experiments.store.retained import retained_models
    from absa_ray.io.output_folder import OutputFolder
    from absa_ray.io.storage import open_folder

    output = OutputFolder(target := open_folder(out), "ensemble", last=MANIFEST, starts_empty=True)
    output.check()
    found = [one for model in models for one in retained_models(model)]
    if not (chosen := [one for one in found if arm in (None, one.arm)]):
        raise UserError(f"No kept model is of the arm {arm}, only of {', '.join(sorted({one.arm for one in found}))}.")
    bundle = averaged([read_bundle(one.bundle) for one in chosen])
    with output.draft() as draft:
        bundle.write(open_folder(draft))
    origins = ", ".join(dict.fromkeys(f"{one.arm} on {one.data}" for one in chosen))
    print(printable(f"The mean of {len(bundle.manifest.members)} models ({origins}): {target}"))


def export(model: Model, out: Annotated[Path, Option(help="A new folder, or an earlier export's.")]) -> None:
    """Write a finder as ONNX, with an example that needs no torch, and its encoder as a Hugging Face folder."""
    from absa_ray.bundle.export import folder
    from absa_ray.bundle.files import find_bundle, read_bundle
    from absa_ray.io.storage import local_path

    out = local_path(out, "--out")
    print(*map(printable, folder.export(read_bundle(find_bundle(model)).load(), out)), sep="\n")
