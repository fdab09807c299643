"""The commands that work on output folders and saved models: report, runs, ensemble, export and trust."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from absa_ray.cli.options import AsJson, By, Columns, LabelNames, Labels, Model, Ordered, SkipInvalid
from absa_ray.cli.terminal import printable, show_tables
from absa_ray.errors import UserError


def report(
    context: Context,
    sources: Annotated[
        list[str],
        Argument(metavar="DIR_OR_PREDICTIONS...", help="Output folders, finished or not, and files of predictions."),
    ],
    out: Annotated[str, Option(help="The folder for the comparison, if there is one.")] = "comparison",
    data: Annotated[
        str | None, Option(help="The data that the files are about, unless it is a folder's only data set.")
    ] = None,
    by: By = None,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Rebuild each folder's HTML report. Given several folders or files, also compare them with the first."""
    from absa_ray import api

    reports = api.report(*sources, **{name: value for name, value in context.params.items() if name != "sources"})
    for page, tables in reports.by_page.items():
        show_tables(tables)
        print(printable(f"\n{'Comparison' if page == reports.comparison else 'Report'}: {page}"))


def runs(
    folders: Annotated[
        list[str] | None,
        Argument(metavar="[DIR...]", help="Where to look. The default is ./runs and ABSA_RAY_STORAGE."),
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
        print(printable(f"There is no experiment in {' or '.join(map(str, places))}."))


def ensemble(
    models: Annotated[
        list[str],
        Argument(metavar="MODEL...", help="Saved models, or output folders for every model that they retain."),
    ],
    out: Annotated[str, Option(help="A new folder or storage URI, or that of an ensemble to replace.")],
    arm: Annotated[str | None, Option(help="From an ablation's folder, take only this arm's models.")] = None,
) -> None:
    """Combine models into one that averages their predictions, and is used like any other model."""
    from absa_ray.bundle.ensembles import averaged
    from absa_ray.bundle.files import read_bundle
    from absa_ray.bundle.manifest import MANIFEST
    from absa_ray.experiments.store.retained import retained_models
    from absa_ray.io.output_folder import OutputFolder
    from absa_ray.io.storage import open_folder

    output = OutputFolder(target := open_folder(out), "ensemble", last=MANIFEST, starts_empty=True)
    output.check()
    retained = [one for model in models for one in retained_models(model)]
    if not (chosen := [one for one in retained if arm in (None, one.arm)]):
        arms = ", ".join(sorted({one.arm for one in retained}))
        raise UserError(f"No retained model belongs to the arm {arm}. Choose one of: {arms}.")
    bundle = averaged([read_bundle(one.bundle) for one in chosen])
    with output.draft() as draft:
        bundle.write(open_folder(draft))
    origins = ", ".join(dict.fromkeys(f"{one.arm} on {one.data}" for one in chosen))
    print(printable(f"Saved the mean of {len(bundle.manifest.members)} models ({origins}) in {target}"))


def trust(file: Annotated[Path, Argument(help="The Python file of a model that was named as FILE.py:CLASS.")]) -> None:
    """Let saved models run this file's code on this machine. Training with a file trusts it too."""
    from absa_ray.models import user_code

    print(printable(f"Models whose name ends in @{user_code.trust(file)} may now run the code of {file}."))


def export(model: Model, out: Annotated[Path, Option(help="A new folder, or that of an export to replace.")]) -> None:
    """Export a model's encoder as a Hugging Face folder, and an extractor also as ONNX, to run without torch."""
    from absa_ray.bundle.export import folder
    from absa_ray.bundle.files import find_bundle, read_bundle
    from absa_ray.io.storage import local_path

    out = local_path(out, "--out")
    print(*map(printable, folder.export(read_bundle(find_bundle(model)).load(), out)), sep="\n")
