"""`analyze`: read an export of reviews, extract their aspects and opinions, and write the findings."""

import logging
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absa_ray.api.arguments import (
    DataArgument,
    Location,
    ModelArgument,
    Pairs,
    Progress,
    as_flag,
    data_location,
    log_progress,
    no_progress,
)
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.data.topic_sheets import TopicSheet, read_topic_sheet
from absa_ray.errors import UserError
from absa_ray.inference.journal import open_journal
from absa_ray.inference.rows import text_chunks
from absa_ray.insights import EMBEDDER
from absa_ray.io.storage import local_path
from absa_ray.io.tables import TabularResult
from absa_ray.tasks.classification import CANNOT_EXTRACT
from absa_ray.tasks.outputs import Options

if TYPE_CHECKING:
    from absa_ray.insights.findings import Findings
    from absa_ray.insights.grouping import Grouping

log = logging.getLogger(__name__)


class Analysis(TabularResult):
    """`problems`, `topics` and `mentions` are the CSV files. `remarks` has the main differences and the coverage."""

    def __init__(self, findings: "Findings", out: Path) -> None:
        from absa_ray.insights import files, tables, wording

        self.page, self.grouping = out / files.PAGE, out / files.GROUPING
        self.problems = tables.problems_table(findings).frame()
        self.topics, self.mentions = tables.topics_table(findings).frame(), tables.mentions_table(findings).frame()
        self.summary = [table for table in tables.overview_tables(findings) if table.rows]
        self.remarks = wording.comparisons(findings) + wording.accuracy(findings) + wording.coverage(findings)


def _grouping(file: Path | None, sheet: TopicSheet | None, manifest: Manifest) -> "Grouping":
    """Return the user's grouping. If it has no topics, take those of the checked sheet or else the model's own."""
    from absa_ray.insights.grouping import Grouping
    from absa_ray.insights.grouping_file import read_grouping

    grouping = read_grouping(file) if file else Grouping({})
    if not grouping.topics and (names := sheet.topics if sheet else list(manifest.topics)):
        log.info("The topics are those %s.", "of the checked sheet" if sheet else "that the model has learnt")
        grouping = replace(grouping, open_topics=tuple(names))
    known = {topic.casefold() for topic in grouping.topics}
    if unknown := [topic for topic in (sheet.topics if sheet else ()) if topic.casefold() not in known]:
        raise UserError(f"--checked has the topic {unknown[0]!r}, and --topics has not. Name it alike in both.")
    return grouping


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
    checked: Location | None = None,
    embedder: str | None = None,
    keep_other_languages: bool = False,
    columns: Pairs = None,
    device: str | None = None,
    precision: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
) -> Analysis:
    """Turn raw reviews into findings. Bad arguments are refused before the model's long run.

    `device` and `precision` are by default a loaded model's own, or else cpu and float32.
    To predict across a Ray cluster, give `cluster` its settings, or {}.
    `progress` is given the predictions as they come and their number, and must yield them.
    """
    from absa_ray.insights import files, sampling
    from absa_ray.insights.findings import analyse
    from absa_ray.insights.mentions import collect, sides_of
    from absa_ray.insights.reviews import Breakdown, in_languages, read_export
    from absa_ray.models.encoders.embedder import Embedder

    log_progress()
    file, out = local_path(data_location(reviews), "FILE"), local_path(out, "--out")
    own = None if topics is None else local_path(topics, "--topics")
    files.check_target(out, file, own)
    backend = PredictionBackend(model, device, precision, cluster)
    manifest = backend.manifest
    if not manifest.config.task.extracts:
        raise UserError(f"analyze needs an extractor, but {CANNOT_EXTRACT}.")
    sides_of(manifest)
    sheet = None if checked is None else read_topic_sheet(local_path(checked, "--checked"))
    grouping = _grouping(own, sheet, manifest)
    export = read_export(file, as_flag(columns), Breakdown(by, date, date_order, stars))
    for sentence in export.source:
        log.info("%s", sentence)
    export = in_languages(export, manifest.data.languages, keep_others=keep_other_languages)
    sample = (
        sampling.as_sample(sheet, sampling.population(file, as_flag(columns), manifest), manifest) if sheet else None
    )
    embedder = os.fspath(embedder or manifest.topic_embedder or EMBEDDER)
    options = Options(topic_vectors=embedder == manifest.topic_embedder)
    if manifest.topic_embedder and not options.topic_vectors:
        log.info(
            "The model learnt its topics with %s, so --embedder places mentions without its help.",
            manifest.topic_embedder,
        )
    embed, texts = Embedder(embedder), export.texts
    with open_journal(out / "insights", keep=True) as journal:
        with closing(backend.run(text_chunks({"text": text} for text in texts), journal, texts, options)) as chunks:
            export, mentions = collect(export, progress(chain.from_iterable(chunks), len(texts)))
        findings = analyse(export, mentions, manifest, embed, grouping, sample)
        files.write_findings(findings, out, own)
    return Analysis(findings, out)
