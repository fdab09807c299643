"""What GDD is measured against: (a) PyABSA, (b) a Hugging Face pair classifier, (c) bare matrix products."""

import json
import os
import random
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from absa_ray.data.records import LABELS, Sentence
from absa_ray.models.private_ops import onednn_linear, use_onednn
from benchmarks.timing import REPEATS, in_turn
from benchmarks.workload import Workload


def pyabsa_rates(work: Workload, python: str) -> dict[str, tuple[str, np.ndarray]]:
    """For training and for inference, the faster of its two models and that one's aspects a second."""
    rows = [
        [item.text[: aspect.start], aspect.term, item.text[aspect.end :], aspect.label]
        for item in work.train
        for aspect in item.aspects
    ]
    task = {"rows": rows, "encoder": work.encoder, "repeats": REPEATS, "threads": torch.get_num_threads()}
    found = {}
    for model in ("BERT_SPC", "FAST_LCF_BERT"):
        (folder := work.scratch / model).mkdir()
        (folder / "task.json").write_text(json.dumps(task | {"model": model}))
        # PyABSA looks for updates on import and has no switch for that, so it gets no network.
        command = ["unshare", "--net", "--map-root-user", python, str(Path(__file__).with_name("in_pyabsa.py"))]
        ended = subprocess.run(command, cwd=folder, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True)
        if ended.returncode:
            raise SystemExit(f"PyABSA's {model} failed:\n{ended.stderr.decode()[-2000:]}")
        found[model] = json.loads((folder / "rates.json").read_text())
    return {
        part: max(((model, np.array(rates[part])) for model, rates in found.items()), key=lambda one: np.median(one[1]))
        for part in ("training", "inference")
    }


def pair_classifier_epoch(work: Workload, sentences: Sequence[Sentence], steps: int) -> Callable[[], None]:
    """Shuffled batches, dynamic padding and fused AdamW, in as many steps as GDD takes."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(work.encoder)
    model = AutoModelForSequenceClassification.from_pretrained(work.encoder, num_labels=3).to(work.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-5, fused=True)
    pairs = [
        {**tokenizer(item.text, aspect.term), "labels": LABELS.index(aspect.label or "")}
        for item in sentences
        for aspect in item.aspects
    ]
    rng = random.Random(0)

    def epoch() -> None:
        rng.shuffle(pairs)
        for step in range(steps):
            optimizer.zero_grad()
            model(**tokenizer.pad(pairs[step::steps], return_tensors="pt").to(work.device)).loss.backward()
            optimizer.step()

    return epoch


def peak_flops(device: torch.device) -> float:
    """The best that either of torch's libraries reaches on large float32 matrices."""
    size = 2048 if device.type == "cpu" else 8192
    left, right = torch.randn(2, size, size, device=device)
    ways = {"torch": lambda: left @ right}
    if device.type == "cpu" and use_onednn():
        ways["onednn"] = lambda: onednn_linear(left, right)
    return 2 * size**3 / min(float(times.min()) for _ in range(3) for times in in_turn(ways).values())
