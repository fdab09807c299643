"""A bundle's model card: what its manifest says, for a person to read."""

import re
from collections.abc import Iterator
from typing import Any

from absa_ray.bundle.manifest import Manifest
from absa_ray.data.benchmarks import BENCHMARKS, credit
from absa_ray.io.storage import Folder

CARD = "model-card.md"
_FOUND = {"span_f1": "Span F1", "labelled_f1": "Labelled F1", "triplet_f1": "Triplet F1", "category_f1": "Category F1"}


def literal(text: object) -> str:
    """As Markdown code, so that a name stays text."""
    return "`" + re.sub(r"[`|\s]+", " ", str(text)) + "`"


def _data(name: str) -> str:
    if name in BENCHMARKS:
        return f"- {literal(name)}: {credit(name)}"
    if name == "sample":
        return "- `sample`: written and labelled by a language model. Scores on it say nothing about real reviews."
    return f"- {literal(name)}: the trainer's own data, under their terms."


def _scores(split: str, scores: dict[str, Any]) -> Iterator[str]:
    rows = []
    for name, part in (scores.get("by_data") or {"": scores}).items():
        found = part.get("extraction", {})
        shares = {title: found.get(key) for key, title in _FOUND.items()}
        shares |= {"Accuracy": part.get("accuracy"), "Macro-F1": part.get("macro_f1")}
        shares["Majority label's accuracy"] = part["majority"]["accuracy"]
        cells = {title: "" if share is None else f"{100 * share:.1f}" for title, share in shares.items()}
        rows.append({"Split": f"{split} {literal(name) if name else ''}".strip(), "Aspects": str(part["n"])} | cells)
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    for line in (header, ["---"] * len(header), *([row[title] for title in header] for row in rows)):
        yield f"| {' | '.join(line)} |"


def _origins(manifest: Manifest) -> Iterator[str]:
    if members := manifest.members:
        yield f"- It is the mean of {len(members)} models: {', '.join(literal(one.id) for one in members)}."
    for role, source in manifest.config.reference_models.items():
        yield f"- Its {role} is the model {literal(source.id)}. The terms of that one's data hold here too."


def model_card(manifest: Manifest, selection: str = "") -> str:
    """`selection` says, in Markdown, why this model won its grid. The manifest does not know."""
    facts, data = manifest.provenance(), manifest.data
    split = next((name for name in ("test", "dev") if name in manifest.scores), None)
    scores = manifest.scores[split] if split else {}
    finds = manifest.config.model.name == "extract"
    lines = [
        f"# {literal(facts['model'])}, version {facts['version']}",
        f"It {'finds the aspects of a review and judges them' if finds else 'judges the aspects that you name'} "
        f"as {', '.join(map(literal, manifest.labels))}. "
        "`absa-ray predict`, `serve` and `absa_ray.load` take this folder.",
        "",
        f"Built on {literal(facts['encoder'])}. Parser: {literal(facts['parser'])}. Seed: {facts['seed']}.",
        "",
        *["## How it was chosen", selection, ""] * bool(selection),
        "## Data and terms",
        *map(_data, scores.get("by_data") or data.name.split("+")),
        *_origins(manifest),
        "",
        "A data set with only a test split was scored, and not learnt. Public data was released for research and keeps "
        "its makers' terms, as the encoder does. Read them at their source before you sell or share this model.",
        "",
        "## Scores",
        *(_scores(split, scores) if split else ["It has not been scored."]),
        "",
        "In percent, of one seed. Accuracy and macro-F1 are on aspects that are given. "
        + ("The other F1 scores need exact matches. " * finds)
        + ("Dev may have chosen this model, so expect less on new texts. " * (split == "dev"))
        + "`absa-ray evaluate` scores it on your own labels.",
        "",
        "## Languages",
        f"Its training texts seem to be in: {', '.join(data.languages)}." if data.languages else "Not known.",
        "",
        "## Limits",
        "- Expect lower scores in another domain, and little in another language.",
        "- It may misjudge irony, comparisons, and a neighbouring clause's opinion.",
        *['- It finds no aspect behind "it", and nothing in praise of a product as a whole.'] * finds,
        "- Its probabilities hold at best for texts like its own, and only if a dev split calibrated them.",
        "- It has not been checked for bias against any group of writers. Do not use it to judge people.",
    ]
    return "\n".join(lines) + "\n"


def write_card(folder: Folder, manifest: Manifest, selection: str = "") -> None:
    folder.write(CARD, model_card(manifest, selection).encode(errors="replace"))
