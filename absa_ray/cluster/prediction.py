"""`predict --distributed`: the same chunks, answered across the cluster by Ray Data."""

import pickle
import tempfile
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import ray
import ray.data
import torch

from absa_ray.errors import UserError
from absa_ray.cluster.capacity import allocate, cluster_nodes
from absa_ray.cluster.connection import connect
from absa_ray.experiments.definition import Resources
from absa_ray.storage import Folder
from absa_ray.inference.bundle import MANIFEST, read_manifest
from absa_ray.inference.files import Chunk, predict_chunk
from absa_ray.inference.predictor import Predictor

_CHUNKS_EACH = 8  # for each worker in one wave; waves keep the driver's memory flat


@lru_cache(maxsize=1)
def _predictor(files: "ray.ObjectRef[dict[str, bytes]]", device: str, precision: str) -> Predictor:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in ray.get(files).items():
            Folder(scratch).write(name, content)
        return Predictor.load(scratch, device=device, precision=precision)


def _answer(row: dict[str, Any], *, files: Any, device: str, precision: str, explain: bool) -> dict[str, Any]:
    answers: object
    try:
        answers = predict_chunk(_predictor(files, device, precision), pickle.loads(row["chunk"]), explain=explain)
    except UserError as error:  # such as a missing parser; Ray Data would bury it in a traceback
        answers = error
    return {"number": row["number"], "answers": pickle.dumps(answers)}


def predict_on_cluster(
    bundle: Folder, chunks: Iterator[Chunk], *, device: str, precision: str, explain: bool
) -> Iterator[list[dict[str, Any]]]:
    """Rows and model travel through Ray's object store, so workers need not see the driver's files."""
    asked = Resources.parse({"device": device, "cpus_per_worker": 1}, "--device")
    with connect():
        allocation = allocate(asked, cluster_nodes(), 256)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        names = [MANIFEST, *(file.name for file in read_manifest(bundle).files.values())]
        files = ray.put({name: bundle.read(name) for name in names})
        answer = partial(_answer, files=files, device=device, precision=precision, explain=explain)
        while wave := list(islice(chunks, _CHUNKS_EACH * allocation.concurrent)):
            rows = [{"number": number, "chunk": pickle.dumps(chunk)} for number, chunk in enumerate(wave)]
            blocks = ray.data.from_items(rows, override_num_blocks=len(rows))
            done = blocks.map(answer, num_cpus=1, num_gpus=allocation.gpus).take_all()
            for row in sorted(done, key=lambda row: row["number"]):
                if isinstance(answers := pickle.loads(row["answers"]), UserError):
                    raise UserError(f"On a worker: {answers}")
                yield answers
