"""Read an export, ask the model what no earlier call has, and write the findings."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absa_ray.api.arguments import (
    DataArgument,
    Location,
    ModelArgument,
    Pairs,
    as_flag,
    data_location,
    log_progress,
    model_location,
)
from absa_ray.cluster.answering import Answerer
from absa_ray.config import digest
from absa_ray.errors import UserError
from absa_ray.inference.bundle import find_bundle, read_manifest
from absa_ray.inference.journal import open_journal
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.rows import CANNOT_FIND
from absa_ray.insights import EMBEDDER
from absa_ray.models.registry import finds_aspects
from absa_ray.reporting.tables import Shown

if TYPE_CHECKING:
    from absa_ray.insights.findings import Findings

_VERSION = 2  # raise it when the chunks or their answers change


class Analysis(Shown):
    """`topics` and `mentions` are the CSV files as DataFrames. `remarks` has the main differences and the coverage."""

    def __init__(self, found: "Findings", out: Path) -> None:
        from absa_ray.insights import files, sheets, wording
        from absa_ray.insights.differences import strongest

        self.page, self.grouping = out / files.PAGE, out / files.GROUPING
        self.topics, self.mentions = sheets.topics_table(found).frame(), sheets.mentions_table(found).frame()
        self.summary = [overview] if (overview := sheets.overview_table(found)).rows else []
        self.remarks = [wording.sentence(one, found) for one in strongest(found.contrasts)[:5]] + wording.coverage(
            found
        )


def analyze(
    model: ModelArgument,
    reviews: DataArgument,
    out: Location = "insights",
    *,
    by: str | None = None,
    date: str | None = None,
    date_order: str | None = None,
    stars: str | None = None,
    topics: Location | None = None,
    embedder: str = EMBEDDER,
    columns: Pairs = None,
    device: str = "cpu",
    precision: str = "float32",
    cluster: Mapping[str, Any] | None = None,
    progress: Callable[[Iterable[Any], int], Iterable[Any]] = lambda answers, count: answers,
) -> Analysis:
    """Turn raw reviews into findings. Whatever can be refused is, before the model's long run.

    `cluster`: to spread the work, its settings or {}. `progress` wraps the answers, given their number.
    """
    from absa_ray.insights import files
    from absa_ray.insights.embedding import Embedder
    from absa_ray.insights.findings import analyse, sides_of
    from absa_ray.insights.grouping_file import read_grouping
    from absa_ray.insights.mentions import collect
    from absa_ray.insights.reviews import Breakdown, read_export

    log_progress()
    answerer = Answerer(model_location(model), device, precision, cluster)
    file, out, own = Path(data_location(reviews)), Path(out), None if topics is None else Path(topics)
    _check_target(out, file, own)
    manifest = read_manifest(find_bundle(answerer.model))
    if not finds_aspects(manifest.config.model.name):
        raise UserError(f"analyze needs aspects to be found, and {CANNOT_FIND}.")
    sides_of(manifest)
    grouping = read_grouping(own) if own else None
    export = read_export(file, as_flag(columns), Breakdown(by, date, date_order, stars))
    embed, texts = Embedder(embedder), export.texts
    identity = digest([_VERSION, manifest.id, device, precision, texts])
    with open_journal(out / "insights", keep=True) as journal:
        records = [{"text": text} for text in texts]
        answered = journal.over_texts(identity, records, lambda some: answerer.load(Predictor.predict_grouped)[1](some))
        with closing(answered):
            export, mentions = collect(export, progress(chain.from_iterable(answered), len(texts)))
        found = analyse(export, mentions, manifest, embed, grouping)
        files.write_findings(found, out, own)
    return Analysis(found, out)


def _check_target(out: Path, file: Path, topics: Path | None) -> None:
    from absa_ray.insights import files

    if re.match(r"\w+:/", str(out)) or out.is_file():
        raise UserError(f"--out {out} must be a local folder.")
    ours = {(out / name).resolve() for name in files.NAMES}
    for given in (file, topics):
        if given and given.resolve() in ours and (given is file or given.name != files.GROUPING):
            raise UserError(f"--out {out} would overwrite {given}. Rename it, or choose another folder.")
