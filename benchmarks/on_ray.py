"""The part of `benchmarks.gpu` that needs Ray: real commands on the device, each checked against the CPU's answers."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
import torch
import yaml

import absa_ray
from absa_ray.data.records import Sentence
from absa_ray.experiments.store.folder import ExperimentFolder, RunFolder, RunRecord
from absa_ray.io.storage import open_folder
from results.in_process import train_in_process

_SAME_WEIGHTS, _SAME_TRAINING = 0.002, 0.02  # the largest gaps between two probabilities that rounding explains
_SERVE_SECONDS = 300


class Fault(Exception):
    pass


def _absa(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "absa_ray", *map(str, arguments)]


def _run(*arguments: object) -> str:
    result = subprocess.run(_absa(*arguments), capture_output=True, text=True, check=False)
    if result.returncode:
        raise Fault(f"it ended with status {result.returncode}: {result.stderr.strip().splitlines()[-1]}")
    return result.stderr


def _compare(found: np.ndarray, expected: np.ndarray, tolerance: float) -> str:
    if found.shape != expected.shape:
        raise Fault(f"it gave {len(found)} answers, and the CPU {len(expected)}")
    if not (gap := np.abs(found - expected).max()) < tolerance:
        raise Fault(f"its probabilities differ from the CPU's by {gap:.4f}")
    return f"passed, within {gap:.4f} of the CPU's probabilities"


def _scores(predictions: Sequence[dict[str, Any]]) -> np.ndarray:
    return np.array([list(aspect["scores"].values()) for one in predictions for aspect in one["aspects"]])


def _records(folder: Path) -> list[RunRecord]:
    return list(ExperimentFolder(open_folder(folder)).records().values())


@dataclass
class RayChecks:
    """`encoder` must have no dropout, whose draws differ between devices and between numbers of workers."""

    sentences: Sequence[Sentence]  # parsed, so that no parser is needed
    encoder: str
    device: str
    scratch: Path

    @cached_property
    def data(self) -> Path:
        (path := self.scratch / "parsed.jsonl").write_text(
            "\n".join(json.dumps(one.to_record()) for one in self.sentences)
        )
        return path

    @cached_property
    def experiment(self) -> Path:
        values = {
            "data": str(self.data),
            "model": {"name": "gdd", "encoder": self.encoder, "dropout": 0, "head_width": 8, "backend": "torch"},
            "train": {"epochs": 2, "keep": "last", "learning_rate": 1e-3, "encoder_learning_rate": 1e-3},
            "search": {"trials": 4, "space": {"train.learning_rate": {"loguniform": [1e-4, 2e-3]}}},
            "resources": {"device": self.device},
        }
        (path := self.scratch / "tiny.yaml").write_text(yaml.safe_dump(values))
        return path

    @cached_property
    def reference(self) -> RunFolder:
        """The base config, trained on the CPU without Ray."""
        return train_in_process(str(self.experiment), self.data, self.scratch / "reference")

    def _trained_alike(self, record: RunRecord, workers: int) -> str:
        found, expected = record.run.predictions("dev"), self.reference.predictions("dev")
        environment = record.progress.environment
        if not (found and expected):
            raise Fault(f"{record.spec.title} did not finish: {record.result and record.result.cause}")
        if (environment["device"], environment["workers"]) != (self.device, workers):
            raise Fault(f"it trained on {environment['device']}, with {environment['workers']} workers")
        return _compare(found.probabilities, expected.probabilities, _SAME_TRAINING)

    def _predicted_alike(self, predictions: Sequence[dict[str, Any]]) -> str:
        expected = absa_ray.load(self.reference.bundle.location).predict_batch(
            [one.to_record() for one in self.sentences]
        )
        return _compare(_scores(predictions), _scores(expected), _SAME_WEIGHTS)

    def search(self) -> str:
        """Its first trial is the base config. On a GPU, the product itself must decide to share it."""
        log = _run("tune", self.experiment, "--out", out := self.scratch / "search")
        if "Ray: 2 runs at a time" not in log:
            raise Fault(next(line for line in log.splitlines() if line.startswith("Ray: ")))
        records = _records(out)
        if failed := [one for one in records if not one.result or one.result.status == "failed"]:
            raise Fault(f"{failed[0].spec.title} failed: {failed[0].result and failed[0].result.cause}")
        return self._trained_alike(records[0], 1)

    def ddp(self) -> str:
        if self.device == "cuda" and torch.cuda.device_count() < 2:
            return "not run: NCCL needs a GPU for each of its two workers"
        _run("train", self.experiment, "--workers", 2, "--out", out := self.scratch / "ddp")
        return self._trained_alike(_records(out)[0], 2)

    def distributed(self) -> str:
        out = self.scratch / "distributed.jsonl"
        _run("predict", self.reference.bundle, self.data, "--distributed", "--device", self.device, "--out", out)
        return self._predicted_alike(list(map(json.loads, out.read_text().splitlines())))

    def serve(self) -> str:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = _absa(
            "serve", self.reference.bundle, "--device", self.device, "--port", port, "--store", self.scratch / "store"
        )
        body = json.dumps({"inputs": [one.to_record() for one in self.sentences]}).encode()
        log, deadline = self.scratch / "serve.log", time.monotonic() + _SERVE_SECONDS
        with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as service:
            try:
                while service.poll() is None and time.monotonic() < deadline:
                    with (
                        suppress(OSError),
                        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/v1/predict", body) as reply,
                    ):
                        return self._predicted_alike(json.load(reply)["outputs"])
                    time.sleep(0.5)
            finally:
                service.terminate()
        raise Fault(f"it never answered: {log.read_text().strip()[-300:]}")

    def results(self) -> Iterator[tuple[str, str, bool]]:
        """Yield each check's title, its outcome, and whether it failed."""
        checks: dict[str, Callable[[], str]] = {
            "`serve`": self.serve,
            "A search with two trials at a time": self.search,
            "A DDP run of two workers": self.ddp,
            "`predict --distributed`": self.distributed,
        }
        for title, check in checks.items():
            try:
                yield title, check(), False
            except Fault as fault:
                yield title, f"FAILED: {fault}", True
