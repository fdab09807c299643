"""A bundle's model card: what its manifest says, for a person to read."""

import re
from collections.abc import Iterator

from absa_ray.bundle.manifest import Manifest
from absa_ray.data.benchmarks import BENCHMARKS, credit
from absa_ray.evaluation.metrics import ACCURACY, EXTRACTION_METRICS, MACRO_F1, SplitScores
from absa_ray.io.storage import Folder

CARD = "model-card.md"
_ONLY_NAMED = '- It misses opinions about no named aspect, such as "it stopped working": its data marks none.'


def literal(text: object) -> str:
    """Format a name as Markdown code, so that nothing in it is read as markup."""
    return "`" + re.sub(r"[`|\s]+", " ", str(text)) + "`"


def _data(name: str) -> str:
    if name in BENCHMARKS:
        return f"- {literal(name)}: {credit(name)}"
    if name == "sample":
        return "- `sample`: written and labelled by a language model. Scores on it say nothing about real reviews."
    return f"- {literal(name)}: the trainer's own data, under their terms."


def _scores(split: str, scores: SplitScores) -> Iterator[str]:
    rows = []
    for name, part in (scores.get("by_data") or {"": scores}).items():
        shares = {metric.title.title(): metric.read(part) for metric in (*EXTRACTION_METRICS, ACCURACY, MACRO_F1)}
        shares["Majority label's accuracy"] = part["majority"]["accuracy"]
        cells = {title: "" if share is None else f"{100 * share:.1f}" for title, share in shares.items()}
        rows.append({"Split": f"{split} {literal(name) if name else ''}".strip(), "Aspects": str(part["n"])} | cells)
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    for line in (header, ["---"] * len(header), *([row[title] for title in header] for row in rows)):
        yield f"| {' | '.join(line)} |"


def _origins(manifest: Manifest) -> Iterator[str]:
    if members := manifest.members:
        yield f"- It is the mean of {len(members)} models: {', '.join(literal(one.id) for one in members)}."
    if manifest.topics:
        yield f"- It has learnt these topics from the trainer's own sheets: {', '.join(map(literal, manifest.topics))}."
    for role, model in manifest.config.reference_models.items():
        yield f"- Its {role} is the model {literal(model.id)}, whose data's terms apply to this model too."


def model_card(manifest: Manifest, selection: str = "") -> str:
    """Return the card as Markdown. `selection` says why the model won its grid, which the manifest does not know."""
    facts, data = manifest.provenance(), manifest.data
    split = next((name for name in ("test", "dev") if name in manifest.scores), None)
    by_data = manifest.scores[split].get("by_data") if split else None
    extracts = manifest.config.task.extracts
    found = "aspects and unnamed opinions" if manifest.extracts_unnamed else "aspects"
    does = f"extracts the {found} of a review and classifies them" if extracts else "classifies given aspects"
    revision = f", at its revision {literal(manifest.revision)}" if manifest.revision else ""
    lines = [
        f"# {literal(facts['model'])}, version {facts['version']}",
        f"It {does} as {', '.join(map(literal, manifest.labels))}. "
        "`absa-ray predict`, `serve` and `absa_ray.load` take this folder.",
        "",
        f"Built on {literal(facts['encoder'])}{revision}. Parser: {literal(facts['parser'])}. Seed: {facts['seed']}.",
        "",
        *["## How it was chosen", selection, ""] * bool(selection),
        "## Data and terms",
        *map(_data, by_data or data.name.split("+")),
        *_origins(manifest),
        "",
        "A data set with only a test split was used for scoring alone. Public data was released for research and "
        "keeps its makers' terms, as the encoder does. Read them at their source before you sell or share this model.",
        "",
        "## Scores",
        *(_scores(split, manifest.scores[split]) if split else ["It has not been scored."]),
        "",
        "Scores are in percent, and from one seed. Accuracy and macro-F1 are measured on the gold aspects. "
        + ("The other F1 scores count only exact matches. " * extracts)
        + ("This model may have been chosen on dev, so expect lower scores on new texts. " * (split == "dev"))
        + "`absa-ray evaluate` scores it on your own labels.",
        "",
        "## Languages",
        f"Its training texts seem to be in: {', '.join(data.languages)}." if data.languages else "Not known.",
        "",
        "## Limits",
        "- Expect lower scores in another domain, and much lower ones in another language.",
        "- It may be misled by irony, by comparisons, and by the opinion in a neighbouring clause.",
        *[_ONLY_NAMED] * (extracts and not manifest.extracts_unnamed),
        "- Its probabilities are reliable at best on texts like its training data, and only if calibrated on dev.",
        "- It has not been checked for bias against any group of writers. Do not use it to judge people.",
    ]
    return "\n".join(lines) + "\n"


def write_card(folder: Folder, manifest: Manifest, selection: str = "") -> None:
    folder.write(CARD, model_card(manifest, selection).encode(errors="replace"))
