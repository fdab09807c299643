"""python -m benchmarks [PART ...] prints the table in docs/speed.md. Run nothing else meanwhile."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

import torch
import transformers

from absa_ray.data.dataset import read_dataset
from absa_ray.inference.devices import hardware, keep_freed_memory, open_device
from benchmarks.references import pyabsa_rates
from benchmarks.workload import Workload, random_bert

COMPARED = ("training", "inference")
PARTS = (*COMPARED, "finding", "analysis", "scaling", "extremes", "search", "serving")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--data", default="rest14")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased", help="'random' needs --data sample")
    parser.add_argument("--device", default="cpu", help="for training and inference")
    parser.add_argument("--sentences", type=int, default=60, help="how many a timed epoch has")
    parser.add_argument("--model", help="a GDD trained on this data and encoder, to check the fast modes' accuracy")
    parser.add_argument("--finder", help="a trained `extract`, for the parts finding and analysis")
    parser.add_argument("--reviews", type=Path, help="a file of raw reviews, for the part analysis")
    parser.add_argument("--pyabsa", metavar="PYTHON", help="the python of an environment that has PyABSA")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    keep_freed_memory()  # as training workers do; here the pair classifier gains by it too
    with tempfile.TemporaryDirectory() as scratch:
        dataset, device, parts = (
            read_dataset(options.data).judged(),
            open_device(options.device),
            options.parts or PARTS,
        )
        encoder = random_bert(dataset, Path(scratch, "bert")) if options.encoder == "random" else options.encoder
        given = options.finder, options.model, options.reviews
        work = Workload(dataset, encoder, device, options.sentences, Path(scratch), *given)
        pyabsa = {}
        if options.pyabsa and set(parts) & set(COMPARED):
            transformers.AutoModel.from_pretrained(encoder)  # PyABSA will find both in the cache
            transformers.AutoTokenizer.from_pretrained(encoder)
            pyabsa = pyabsa_rates(work, os.path.abspath(options.pyabsa))
        facts = hardware(device), f"{torch.get_num_threads()} threads", f"torch {torch.__version__}"
        print(
            f"{', '.join(facts)}; {options.encoder} on {dataset.name}.\n\n| Measure | Result | Target |\n|---|---|---|"
        )
        for part in parts:
            measure = importlib.import_module(f"benchmarks.{part}").measure
            for row in measure(work, pyabsa.get(part)) if part in COMPARED else measure(work):
                print(row, flush=True)


if __name__ == "__main__":
    main()
