"""PyABSA at its defaults, in its own environment, as a contender that takes turns with ours."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from absa_ray.data.records import Sentence
from benchmarks.timing import REPEATS
from benchmarks.workload import Workload

CLASSIFIERS = ("BERT_SPC", "FAST_LCF_BERT")


class Peer(NamedTuple):
    turn: Callable[[], None]
    size: int  # the aspects that one turn processes; for extraction, the sentences


@contextmanager
def pyabsa(work: Workload, job: str, sentences: Sequence[Sentence], model: str | None = None) -> Iterator[Peer]:
    """Start PyABSA in a subprocess. `job` names the function of in_pyabsa.py that it runs."""
    import transformers

    transformers.AutoModel.from_pretrained(work.encoder)  # PyABSA will find both in the cache
    transformers.AutoTokenizer.from_pretrained(work.encoder)
    texts = [[one.text, [[*aspect.span, aspect.label] for aspect in one.aspects]] for one in sentences]
    task = {"job": job, "texts": texts, "model": model, "encoder": work.encoder, "turns": 1 + REPEATS}
    folder = Path(tempfile.mkdtemp(dir=work.scratch))
    (folder / "task.json").write_text(json.dumps(task | {"threads": torch.get_num_threads()}))
    # PyABSA looks for updates on import and has no switch for that, so it gets no network.
    command = ["unshare", "--net", "--map-root-user", str(work.pyabsa), str(Path(__file__).with_name("in_pyabsa.py"))]
    with (folder / "log").open("w") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        process = subprocess.Popen(command, cwd=folder, env=os.environ | {"HF_HUB_OFFLINE": "1"}, bufsize=0, **pipes)

    def read_reply() -> int:
        if not (line := process.stdout.readline()):
            raise SystemExit(f"PyABSA failed:\n{(folder / 'log').read_text()[-2000:]}")
        return int(line)

    def turn() -> None:
        process.stdin.write(b"\n")
        read_reply()

    with process:
        try:
            yield Peer(turn, read_reply())
        finally:
            process.kill()


@contextmanager
def pyabsa_classifiers(work: Workload, job: str) -> Iterator[dict[str, Peer]]:
    """Start PyABSA's two fastest classifiers, or none without --pyabsa."""
    with ExitStack() as stack:
        yield {name: stack.enter_context(pyabsa(work, job, work.train, name)) for name in CLASSIFIERS if work.pyabsa}


def fastest(peers: Mapping[str, Peer], times: Mapping[str, np.ndarray]) -> tuple[str, np.ndarray]:
    """Return the fastest peer's name, and its rate in each turn."""
    rates = {name: peer.size / times[name] for name, peer in peers.items()}
    return max(rates.items(), key=lambda one: np.median(one[1]))
