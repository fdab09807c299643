"""Runs in SetFit's own environment: reads task.json in the current folder and writes answers.json."""

import json
from pathlib import Path

import torch
from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

task = json.loads(Path("task.json").read_text())
rows = [
    {
        "text": one["text"],
        "span": aspect["term"],
        "label": aspect["label"],
        "ordinal": one["text"].count(aspect["term"], 0, aspect["start"]),
    }
    for one in task["train"]
    for aspect in one["aspects"]
]
model = AbsaModel.from_pretrained(task["encoder"], task["encoder"], spacy_model="en_core_web_sm")
settings = TrainingArguments(max_steps=task["steps"], seed=task["seed"], save_strategy="no", report_to="none")
with torch.autocast("cpu", torch.bfloat16, enabled=task["bfloat16"], cache_enabled=False):
    AbsaTrainer(model, settings, train_dataset=Dataset.from_list(rows)).train()

    docs, candidates = model.aspect_extractor([one["text"] for one in task["test"]])
    found = model.aspect_model(docs, candidates)  # `predict` does this too, but gives no offsets
    words = [
        [doc.char_span(one["start"], one["end"], alignment_mode="expand") for one in record["aspects"]]
        for doc, record in zip(docs, task["test"])
    ]
    of_gold = model.polarity_model(docs, [[slice(span.start, span.end) for span in own] for own in words])
    labels = model.polarity_model(docs, found)
answers = {
    "gold": [str(label) for own in of_gold for label in own],
    "found": [
        [[doc[span].start_char, doc[span].end_char, str(label)] for span, label in zip(spans, own)]
        for doc, spans, own in zip(docs, found, labels)
    ],
}
Path("answers.json").write_text(json.dumps(answers))
