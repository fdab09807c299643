"""python -m benchmarks [PART ...] measures the figures of docs/speed.md. Run nothing else meanwhile."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

import transformers

from absa_ray.data.dataset import read_dataset
from absa_ray.inference.devices import keep_few_kernels, keep_freed_memory, open_device
from benchmarks.timing import heading
from benchmarks.workload import Workload, random_bert

PARTS = (
    "training",
    "inference",
    "extraction",
    "precision",
    "startup",
    "launch",
    "analysis",
    "problems",
    "scaling",
    "extremes",
    "search",
    "distributed",
    "serving",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--data", default="rest14")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased", help="'random' needs --data sample")
    parser.add_argument("--device", default="cpu", help="the device for training and inference")
    parser.add_argument("--sentences", type=int, default=60, help="the number of sentences in a timed epoch")
    parser.add_argument("--model", help="a GDD trained on this data and encoder, for the part `precision`")
    parser.add_argument(
        "--extractor", dest="extractors", action="append", default=[], help="a trained `extract` model; may be repeated"
    )
    parser.add_argument("--unseen", default=Workload.unseen, help="data that those models have not trained on")
    parser.add_argument("--reviews", type=Path, help="a file of raw reviews, for the part `analysis`")
    parser.add_argument("--against", type=os.path.abspath, help="another checkout of absa-ray, for the part `launch`")
    parser.add_argument("--pyabsa", metavar="PYTHON", type=os.path.abspath, help="the Python of PyABSA's environment")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    keep_freed_memory()  # as training workers do; the pair classifier benefits too
    keep_few_kernels(training=options.parts == ["training"])
    with tempfile.TemporaryDirectory() as scratch:
        dataset, device, parts = (
            read_dataset(options.data).for_classification(),
            open_device(options.device),
            options.parts or PARTS,
        )
        encoder = random_bert(dataset, Path(scratch, "bert")) if options.encoder == "random" else options.encoder
        given = {
            name: getattr(options, name) for name in ("extractors", "model", "reviews", "unseen", "against", "pyabsa")
        }
        work = Workload(dataset, encoder, device, options.sentences, Path(scratch), **given)
        print(heading(device, f"{options.encoder} on {dataset.name}"))
        for part in parts:
            for row in importlib.import_module(f"benchmarks.{part}").measure(work):
                print(row, flush=True)


if __name__ == "__main__":
    main()
