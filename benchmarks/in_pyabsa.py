"""Run the job in ./task.json, inside PyABSA's own environment. Each line on stdin starts a timed turn."""

import json
import os
import sys
from pathlib import Path
from typing import Any

replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)  # PyABSA prints a great deal

import torch  # noqa: E402
from pyabsa import AspectPolarityClassification as APC  # noqa: E402
from pyabsa import AspectTermExtraction as ATEPC  # noqa: E402
from pyabsa import DatasetItem, ModelSaveOption  # noqa: E402
from pyabsa.tasks.AspectTermExtraction.dataset_utils.__lcf__.atepc_utils import simple_split_text  # noqa: E402
from torch.optim.optimizer import register_optimizer_step_post_hook  # noqa: E402

task = json.loads(Path("task.json").read_text())
torch.set_num_threads(task["threads"])
rows = [(text[:start], text[start:end], text[end:], label) for text, own in task["texts"] for start, end, label in own]
each_label = list({row[3]: row for row in rows}.values())  # PyABSA sizes its output by the test file's labels


def wait_for_turn(size: int) -> None:
    print(size, file=replies)
    sys.stdin.readline()


def trained(trainer: Any, config: Any, kind: str, train: str, test: str) -> Any:
    config.pretrained_bert, config.spacy_model, config.num_epoch = task["encoder"], "blank:en", 1
    config.log_step = 10**6  # its evaluations are not training time
    (folder := Path(f"{kind}_datasets/timed").absolute()).mkdir(parents=True)
    (folder / f"timed.train.{kind}").write_text(train)
    (folder / f"timed.test.{kind}").write_text(test)
    data, unsaved = DatasetItem("timed", str(folder)), ModelSaveOption.DO_NOT_SAVE_MODEL
    return trainer(config, data, checkpoint_save_mode=unsaved, auto_device=False).load_trained_model()


def classifier(config: Any, train: list[tuple[str, ...]]) -> Any:
    config.model = getattr(APC.APCModelList, task["model"])
    files = ("".join(f"{a}$T$ {b}\n{term}\n{label}\n" for a, term, b, label in some) for some in (train, each_label))
    return trained(APC.APCTrainer, config, "apc", *files)


def training() -> None:
    """Take one training step a turn. Every row is padded to 80 tokens, so all steps cost the same."""
    config = APC.APCConfigManager.get_apc_config_english()
    register_optimizer_step_post_hook(lambda *_: wait_for_turn(config.batch_size))
    classifier(config, rows[: config.batch_size * (1 + task["turns"])])


def classification() -> None:
    model = classifier(APC.APCConfigManager.get_apc_config_english(), each_label)
    texts = [f"{before}[B-ASP]{term}[E-ASP]{after}" for before, term, after, _ in rows[:32]]
    while True:
        wait_for_turn(len(texts))
        model.predict(texts, print_result=False, ignore_error=False)


def tagged(text: str, spans: list[list[Any]]) -> list[tuple[str, str]]:
    words, done = [], 0
    for start, end, _ in sorted(spans):
        words += [(word, "O") for word in simple_split_text(text[done:start])]
        words += [(word, "I-ASP" if at else "B-ASP") for at, word in enumerate(simple_split_text(text[start:end]))]
        done = end
    return words + [(word, "O") for word in simple_split_text(text[done:])]


def extraction() -> None:
    """PyABSA classifies each extracted aspect in its own pass. The untrained model is made to extract the gold ones."""
    sentence = "the O -100\nwine B-ASP {0}\nlist I-ASP {0}\nwas O -100\n{0} O -100\n\n"
    file = "".join(sentence.format(label) for *_, label in each_label)
    model = trained(ATEPC.ATEPCTrainer, ATEPC.ATEPCConfigManager.get_atepc_config_english(), "atepc", file, file)
    columns = {tag: column for column, tag in model.config.index_to_IOB_label.items()}
    waiting: list[list[tuple[str, str]]] = []

    def force_gold_tags(module: Any, inputs: Any, logits: torch.Tensor) -> None:
        for row in logits if waiting else ():
            tags = [columns[tag] for _, tag in waiting.pop(0)][: len(row) - 1]
            row[range(1, 1 + len(tags)), tags] = 1e4

    model.model.classifier.register_forward_hook(force_gold_tags)
    texts, gold = [text for text, _ in task["texts"]], [tagged(*one) for one in task["texts"]]
    while True:
        wait_for_turn(len(texts))
        waiting += gold
        found = model.predict(texts, save_result=False, print_result=False)
        if abs((count := sum(len(one["sentiment"]) for one in found)) - len(rows)) > len(rows) / 20:
            raise SystemExit(f"PyABSA classified {count} of {len(rows)} aspects, so its time is not comparable.")


{"training": training, "classification": classification, "extraction": extraction}[task["job"]]()
