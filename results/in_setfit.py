"""Runs in SetFit's own environment: reads task.json in the current folder and writes answers.json."""

import json
import re
from itertools import pairwise
from pathlib import Path

import torch
from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

task = json.loads(Path("task.json").read_text())


def sentences(records: list[dict]) -> list[dict]:
    """SetFitABSA is made for single sentences. Each knows its text's number, and where in that it starts."""
    result = []
    for number, one in enumerate(records):
        ends = [found.end() for found in re.finditer(r" [.!?] (?=\w)", one["text"])] if task["whole_reviews"] else []
        for first, last in pairwise([0, *ends, len(one["text"])]):
            aspects = [
                aspect
                | {"start": aspect["start"] - first, "end": min(aspect["end"], last - (last in ends)) - first, "at": at}
                for at, aspect in enumerate(one["aspects"])
                if first <= aspect["start"] < last
            ]
            result.append({"text": one["text"][first:last].rstrip(), "aspects": aspects, "of": number, "from": first})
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
    found = model.aspect_model(docs, candidates)  # `predict` does this too, but gives no offsets
    words = [
        [doc.char_span(one["start"], one["end"], alignment_mode="expand") for one in record["aspects"]]
        for doc, record in zip(docs, test)
    ]
    of_gold = model.polarity_model(docs, [[slice(span.start, span.end) for span in own] for own in words])
    labels = model.polarity_model(docs, found)
answers = {"gold": [[None] * len(one["aspects"]) for one in task["test"]], "found": [[] for _ in task["test"]]}
for one, doc, spans, own, judged in zip(test, docs, found, labels, of_gold):
    for aspect, label in zip(one["aspects"], judged):
        answers["gold"][one["of"]][aspect["at"]] = str(label)
    for span, label in zip(spans, own):
        answers["found"][one["of"]].append(
            [one["from"] + doc[span].start_char, one["from"] + doc[span].end_char, str(label)]
        )
answers["gold"] = [label for own in answers["gold"] for label in own]
Path("answers.json").write_text(json.dumps(answers))
