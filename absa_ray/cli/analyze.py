"""What `analyze` does with its arguments: read the export, ask the model what no earlier command has, and write."""

import logging
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from absa_ray.cli.predict import Job, load
from absa_ray.cli.terminal import printable, progress_bar, show_tables
from absa_ray.config import digest
from absa_ray.data.schema import MAX_TEXT
from absa_ray.errors import UserError
from absa_ray.inference.bundle import find_bundle, read_manifest
from absa_ray.inference.journal import Answers, Journal, open_journal
from absa_ray.inference.rows import CANNOT_FIND, CHUNK
from absa_ray.insights import files, wording
from absa_ray.insights.differences import strongest
from absa_ray.insights.embedding import Embedder
from absa_ray.insights.findings import NEGATIVE, POSITIVE, Findings, analyse
from absa_ray.insights.grouping_file import read_grouping
from absa_ray.insights.mentions import collect
from absa_ray.insights.reviews import Breakdown, read_export
from absa_ray.reporting.tables import Table
from absa_ray.syntax.passages import in_groups
from absa_ray.training.tasks import Finding, task_of

log = logging.getLogger(__name__)

_VERSION = 1  # raise it when the chunks or their answers change
_SHOWN = 10


def analyze_file(
    job: Job, out: Path, breakdown: Breakdown, *, topics: Path | None, embedder: str, cluster: Sequence[str] | None
) -> None:
    """Whatever can be refused is, before the model's long run."""
    _check_target(out, job.file, topics)
    manifest = read_manifest(find_bundle(job.model))
    if not isinstance(task_of(manifest.config.model.name), Finding):
        raise UserError(f"analyze needs aspects to be found, and {CANNOT_FIND}.")
    grouping = read_grouping(topics) if topics else None
    export = read_export(job.file, job.columns, breakdown)
    embed = Embedder(embedder)
    texts = export.texts
    identity = digest([_VERSION, manifest.id, job.device, job.precision, texts])
    with open_journal(out / "insights", keep=True) as journal:
        with progress_bar() as bar, closing(_answers(job, texts, journal, identity, cluster)) as answered:
            answers = bar.track(chain.from_iterable(answered), len(texts), description="Reviews")
            export, mentions = collect(export, answers)
        found = analyse(export, mentions, manifest, embed, grouping)
        files.write_findings(found, out, topics)
    _show(found)
    log.info("Open %s. To change the topics, edit %s and give it as --topics.", out / files.PAGE, out / files.GROUPING)


def _check_target(out: Path, file: Path, topics: Path | None) -> None:
    if re.match(r"\w+:/", str(out)) or out.is_file():
        raise UserError(f"--out {out} must be a local folder.")
    ours = {(out / name).resolve() for name in files.NAMES}
    for given in (file, topics):
        if given and given.resolve() in ours and (given is file or given.name != files.GROUPING):
            raise UserError(f"--out {out} would overwrite {given}. Rename it, or choose another folder.")


def _answers(
    job: Job, texts: list[str], journal: Journal, identity: str, cluster: Sequence[str] | None
) -> Generator[Answers, None, None]:
    done = 0
    for answers in journal.earlier(identity):
        done += len(answers)
        yield answers
    if done < len(texts):
        groups = in_groups(texts[done:], lambda text: max(len(text), MAX_TEXT // CHUNK), MAX_TEXT)
        yield from journal.keeping(load(job, cluster)[1]([{"text": text} for text in group] for group in groups))


def _show(found: Findings) -> None:
    rows: list[dict[str, Any]] = [
        {"topic": topic, "reviews": tally.reviews}
        | {label: wording.percent(tally.share(label)) for label in (NEGATIVE, POSITIVE)}
        | {"complaints": ", ".join(word for word, _ in tally.words.get(NEGATIVE, [])[:3])}
        for topic in found.topics[:_SHOWN]
        if (tally := found.overall.get(topic))
    ]
    show_tables([Table.of("What the reviews talk about", rows)] if rows else [])
    differences = [wording.sentence(one, found) for one in strongest(found.contrasts)[:5]]
    print("", *map(printable, differences + wording.coverage(found)), sep="\n")
