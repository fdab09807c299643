"""Read an experiment's folder of an older format as the current format. No other module knows the older ones.

Format 2 added pools, runs without dev scores and the experiment's definition, format 3 extractors, format 4 label
sets, parents, teachers and retained models, and format 5 unnamed opinions, quads and complaints.
A missing key needs no migration if its field's default is right.
Nothing here writes. Checkpoints are not migrated: a run that cannot read its own starts again.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from absa_ray.bundle.manifest import read_manifest
from absa_ray.bundle.migrations import upgrade_scores
from absa_ray.data.dataset import BUILT_IN, Splits
from absa_ray.data.pool import Data, Pool
from absa_ray.data.records import LABELS
from absa_ray.data.spans.markup import has_markup
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from absa_ray.evaluation.span_matching import MEASURES
from absa_ray.io.storage import Folder
from absa_ray.run_config import RunConfig
from absa_ray.text.context import WINDOW_WORDS
from absa_ray.text.passages import LONGEST_RUN

FORMAT = 5
FIRST_CODE_VERSION = {"model": 1, "loop": 1}  # assumed for a run that records no version
RESULT_FILES = ("pruned.json", "result.json")  # read the first that exists; only older formats have pruned.json

_WORD, _LONG_RUN = re.compile(r"\w{1,40}|[^\w\s]"), re.compile(rf"(?<!\S)\S{{{LONGEST_RUN + 1}}}")
_BEFORE_REVISION = {
    "context": "read long texts or split tokens differently",
    "reading": "trained on held-out texts or on markup",
}


def upgrade_plan(stored: Any, out: Folder) -> dict[str, Any]:
    """Rebuild the definition that format 1 lacks. With no stored path, only built-in data can be found again."""
    if stored.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise UserError(
            f"{out} has format {stored['format']}, and this absa-ray reads formats 1 to {FORMAT}. Upgrade it."
        )
    if stored.get("definition"):
        return dict(stored)
    name = next(iter(stored["data"]), None)
    definition = {"data": name if name in BUILT_IN else None, "search": {"space": stored.get("space", {})}}
    return {**stored, "definition": definition | stored["config"]}


def upgrade_progress(stored: Any) -> dict[str, Any]:
    return {**stored, "environment": {"code": FIRST_CODE_VERSION, **stored.get("environment", {})}}


def upgrade_result(stored: Any, run: str, best: Folder) -> dict[str, Any]:
    """Add missing scores, and the temperature, which format 1 stores only in the winner's bundle, `best`."""
    result = {**stored, **{split: upgrade_scores(stored[split]) for split in ("dev", "test") if stored.get(split)}}
    if result.get("dev") and result.get("temperature") is None:
        with suppress(UserError):
            if (manifest := read_manifest(best)).run == run:
                result["temperature"] = manifest.temperature
    return result


def upgrade_predictions(stored: Any) -> dict[str, Any]:
    """Before format 4, all data had the three standard labels. Before format 5, the last measures were not counted."""
    if not (matches := stored.get("findings")):
        return {"labels": LABELS, **stored}
    counts = [own + [[0, 0, 0]] * (len(MEASURES) - len(own)) for own in matches["counts"]]
    return {"labels": LABELS, **stored, "findings": matches | {"counts": counts}}


def folds_chose_their_epochs(folds: int, environment: Mapping[str, Any]) -> bool:
    """Tell whether each fold of a cross-validation chose its epoch on the sentences that it then scored."""
    return folds > 1 and "folds" not in environment.get("code", {})


def data_revisions(datasets: Sequence[Data], splits: Sequence[Splits], config: RunConfig) -> dict[str, int]:
    """Return the revisions, oldest first, that changed what a model sees of this data.

    They enter the experiment's identity, so that results from before and after never share a folder. A revision that
    cannot affect this data is left out, so a folder from before that revision can still be resumed.
    """
    affected = {"context": _context_changed(datasets, config), "reading": _reading_changed(datasets, splits, config)}
    return {name: 2 for name in affected if affected[name]}


def _context_changed(datasets: Sequence[Data], config: RunConfig) -> bool:
    """In revision 1, an aspect of a long text saw only its own sentence, and Stanza's tokens were split differently."""
    texts = (one.text for data in datasets for one in data.sentences)
    long = any(len(_WORD.findall(text)) > WINDOW_WORDS or _LONG_RUN.search(text) for text in texts)
    return long or (config.parser.startswith("stanza:") and config.parser != "stanza:en")


def _reading_changed(datasets: Sequence[Data], splits: Sequence[Splits], config: RunConfig) -> bool:
    """In revision 1, markup was read as words, and only pools removed dev and test texts from training."""
    leaks = any(split.left_out and not isinstance(data, Pool) for data, split in zip(datasets, splits))
    texts = [one for data in datasets for one in data.sentences]
    if config.teacher and texts[0].soft_tags is None:  # otherwise the teacher's texts are the data
        texts += read_texts(Path(config.teacher.texts), config.teacher.columns, with_aspects=False, quiet=True)
    return leaks or any(has_markup(one.text) for one in texts)


def outdated_identities(revisions: dict[str, int], identity: Callable[[dict[str, int]], str]) -> dict[str, str]:
    """Return the experiment's identity before each of its `revisions`, with a phrase that says what differed then."""
    return {
        identity(dict(list(revisions.items())[:at])): f"from a release that {_BEFORE_REVISION[name]}"
        for at, name in enumerate(revisions)
    }
