"""The reference for speed: an optimised Hugging Face classifier of (sentence, aspect) pairs."""

import os
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from absa_ray.data.records import LABELS, Sentence
from absa_ray.inference.devices import autocast, choose_precision
from benchmarks.workload import Workload


def _loaded(work: Workload) -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model = AutoModelForSequenceClassification.from_pretrained(work.encoder, num_labels=3)
    return AutoTokenizer.from_pretrained(work.encoder), model.to(work.device)


def pair_epoch(work: Workload, sentences: Sequence[Sentence], steps: int) -> Callable[[], None]:
    """Return a function that trains one epoch in `steps` shuffled batches, with dynamic padding and fused AdamW."""
    tokenizer, model = _loaded(work)
    model.train()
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


def _in_onnx_runtime(work: Workload, tokenizer: Any, model: Any) -> Callable[[Any], Any]:
    """Quantize the model by ONNX Runtime's own int8 recipe, which uses one scale for a whole batch."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    names, plain, small = ["input_ids", "attention_mask"], work.scratch / "pair.onnx", work.scratch / "pair-int8.onnx"
    names += ["token_type_ids"] * ("token_type_ids" in tokenizer.model_input_names)
    example = tokenizer(["good food", "the service was slow"], ["food", "service"], padding=True, return_tensors="pt")
    model.set_attn_implementation("eager")
    axes = {name: {0: "pairs", 1: "pieces"} for name in names}
    torch.onnx.export(
        model,
        (),
        plain,
        kwargs={name: example[name] for name in names},
        input_names=names,
        dynamic_axes=axes,
        dynamo=False,
    )
    quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows the next contender
    session = onnxruntime.InferenceSession(small, options)
    return lambda batch: session.run(None, {name: batch[name].numpy() for name in names})[0]


def pair_prediction(work: Workload, sentences: Sequence[Sentence]) -> Callable[[], list[Any]]:
    """Return a function that predicts from raw text: in ONNX Runtime's int8 on a CPU, under autocast on a GPU."""
    tokenizer, model = _loaded(work)
    model.eval()

    @torch.no_grad()
    def on_the_gpu(batch: Any) -> Any:
        with autocast(choose_precision("auto", work.device), work.device):
            return model(**batch.to(work.device)).logits

    run, size = (_in_onnx_runtime(work, tokenizer, model), 16) if work.device.type == "cpu" else (on_the_gpu, 256)
    texts, terms = map(list, zip(*((one.text, aspect.term) for one in sentences for aspect in one.aspects)))

    def predict() -> list[Any]:
        encoded = tokenizer(texts, terms)
        pairs = [dict(zip(encoded, values)) for values in zip(*encoded.values())]
        pairs.sort(key=lambda pair: len(pair["input_ids"]))
        return [run(tokenizer.pad(pairs[at : at + size], return_tensors="pt")) for at in range(0, len(pairs), size)]

    return predict
