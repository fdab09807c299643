"""Train and run SetFitABSA in its own environment. Reads task.json and writes predictions.json where it runs."""

import json
import re
from itertools import pairwise
from pathlib import Path

import torch
from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

task = json.loads(Path("task.json").read_text())


def sentences(records: list[dict]) -> list[dict]:
    """Split texts into sentences, which SetFitABSA expects. Each records its text's index and its offset there."""
    result = []
    for number, one in enumerate(records):
        ends = [match.end() for match in re.finditer(r" [.!?] (?=\w)", one["text"])] if task["whole_reviews"] else []
        for first, last in pairwise([0, *ends, len(one["text"])]):
            aspects = [
                aspect
                | {"start": aspect["start"] - first, "end": min(aspect["end"], last - (last in ends)) - first, "at": at}
                for at, aspect in enumerate(one["aspects"])
                if first <= aspect["start"] < last
            ]
            result.append(
                {"text": one["text"][first:last].rstrip(), "aspects": aspects, "index": number, "offset": first}
            )
    return result


test = sentences(task["test"])
rows = [
    {
        "text": one["text"],
        "span": one["text"][aspect["start"] : aspect["end"]],
        "label": aspect["label"],
        "ordinal": one["text"].count(aspect["term"], 0, aspect["start"]),
    }
    for one in sentences(task["train"])
    for aspect in one["aspects"]
]
model = AbsaModel.from_pretrained(task["encoder"], task["encoder"], spacy_model="en_core_web_sm")
settings = TrainingArguments(max_steps=task["steps"], seed=task["seed"], save_strategy="no", report_to="none")
with torch.autocast("cpu", torch.bfloat16, enabled=task["bfloat16"], cache_enabled=False):
    AbsaTrainer(model, settings, train_dataset=Dataset.from_list(rows)).train()

    docs, candidates = model.aspect_extractor([one["text"] for one in test])
    extracted = model.aspect_model(docs, candidates)  # `predict` does this too, but gives no offsets
    words = [
        [doc.char_span(one["start"], one["end"], alignment_mode="expand") for one in record["aspects"]]
        for doc, record in zip(docs, test)
    ]
    classified = model.polarity_model(docs, [[slice(span.start, span.end) for span in own] for own in words])
    labels = model.polarity_model(docs, extracted)
predictions = {
    "classified": [[None] * len(one["aspects"]) for one in task["test"]],
    "extracted": [[] for _ in task["test"]],
}
for one, doc, spans, own, gold_span_labels in zip(test, docs, extracted, labels, classified):
    for aspect, label in zip(one["aspects"], gold_span_labels):
        predictions["classified"][one["index"]][aspect["at"]] = str(label)
    for span, label in zip(spans, own):
        predictions["extracted"][one["index"]].append(
            [one["offset"] + doc[span].start_char, one["offset"] + doc[span].end_char, str(label)]
        )
predictions["classified"] = [label for own in predictions["classified"] for label in own]
Path("predictions.json").write_text(json.dumps(predictions))
