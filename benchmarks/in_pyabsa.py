"""Runs in PyABSA's own environment: reads task.json in the current folder and writes rates.json."""

import json
import time
from itertools import pairwise
from pathlib import Path

import torch
from pyabsa import AspectPolarityClassification as APC
from pyabsa import DatasetItem, ModelSaveOption
from torch.optim.optimizer import register_optimizer_step_post_hook

task = json.loads(Path("task.json").read_text())
torch.set_num_threads(task["threads"])
config = APC.APCConfigManager.get_apc_config_english()
config.model, config.pretrained_bert = getattr(APC.APCModelList, task["model"]), task["encoder"]
config.spacy_model, config.num_epoch = "blank:en", 1
config.log_step = 10**6  # its evaluations are not training time
size, rounds = config.batch_size, 1 + task["repeats"]  # every row is padded to 80, so all steps cost the same

folder = Path("apc_datasets/timed").absolute()
folder.mkdir(parents=True)
each_label = {row[3]: row for row in task["rows"]}.values()  # it sizes its output by the test file's labels
for split, rows in (("train", task["rows"][: size * rounds]), ("test", each_label)):
    lines = (f"{before}$T$ {after}\n{term}\n{label}\n" for before, term, after, label in rows)
    (folder / f"timed.{split}.apc").write_text("".join(lines))

steps: list[float] = []
register_optimizer_step_post_hook(lambda *_: steps.append(time.perf_counter()))
trainer = APC.APCTrainer(
    config, DatasetItem("timed", str(folder)), checkpoint_save_mode=ModelSaveOption.DO_NOT_SAVE_MODEL, auto_device=False
)
classifier = trainer.load_trained_model()

texts = [f"{before}[B-ASP]{term}[E-ASP]{after}" for before, term, after, _ in task["rows"][: 2 * size]]
calls = [time.perf_counter()]
for _ in range(rounds):
    classifier.predict(texts, print_result=False, ignore_error=False)
    calls.append(time.perf_counter())

rates = {
    "training": [size / (end - start) for start, end in pairwise(steps)],
    "inference": [len(texts) / (end - start) for start, end in pairwise(calls[1:])],
}
Path("rates.json").write_text(json.dumps(rates))
