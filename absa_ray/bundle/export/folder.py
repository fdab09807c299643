"""What a model can be exported as, and the folder that holds it."""

import json
import shutil
from pathlib import Path

import onnx

from absa_ray.bundle.card import CARD, write_card
from absa_ray.bundle.export.encoder_folder import write_encoder
from absa_ray.bundle.export.graph import finder_graph
from absa_ray.bundle.files import Bundle
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import UNSCALED
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import Folder
from absa_ray.models.encoders.packed_bert import PackedBert
from absa_ray.models.encoders.word_encoder import WordEncoder
from absa_ray.models.extractor.model import Extractor
from absa_ray.text.parsers import NO_PARSER


def _why_no_graph(bundle: Bundle) -> str | None:
    model = bundle.model
    if not isinstance(model, Extractor):
        return "this model only judges aspects that are named"
    if model.config.used_branches != "neither":
        return "this finder judges with GDD's branches"
    if bundle.manifest.parser.name != NO_PARSER:
        return f"this finder takes its words from the parser {bundle.manifest.parser.name}"
    if not isinstance(model.encoder.transformer, PackedBert):
        return "its encoder is not of BERT's, RoBERTa's or XLM-R's kind"
    return None


def _write_finder(model: Extractor, bundle: Bundle, out: Path) -> None:
    manifest = bundle.manifest
    graph = finder_graph(model, manifest.temperature)
    # One ONNX file holds at most 2 GB.
    onnx.save(graph, out / "finder.onnx", save_as_external_data=True, location="finder.onnx.data")
    settings = {
        "version": manifest.id,
        "labels": manifest.labels,
        "threshold": model.config.threshold,
        "confidence": manifest.confidence or UNSCALED,
        "reads_sentences_alone": model.per_sentence,
        "piece_pooling": model.encoder.pooling,
        "most_pieces": model.encoder.limit,
    }
    (out / "finder.json").write_text(json.dumps(settings, indent=1))
    shutil.copyfile(out / "encoder/tokenizer.json", out / "tokenizer.json")
    shutil.copyfile(Path(__file__).with_name("example.py"), out / "example.py")


def export(bundle: Bundle, out: Path) -> list[str]:
    """Gives a remark on each part."""
    model, encoder = bundle.model, getattr(bundle.model, "encoder", None)
    if bundle.manifest.members:
        raise UserError("An ensemble has no one encoder. Export a member, or a student that `distill` trains from it.")
    if not isinstance(encoder, WordEncoder):
        raise UserError(f"{bundle.manifest.config.model.name} has no Hugging Face encoder, so nothing can be exported.")
    remarks = [f"The fine-tuned encoder, for transformers: {out / 'encoder'}"]
    with OutputFolder(Folder(str(out)), "export", starts_empty=True).draft() as draft:
        write_encoder(encoder, model.assets, draft / "encoder")
        write_card(Folder(str(draft)), bundle.manifest)
        if reason := _why_no_graph(bundle):
            remarks.append(f"There is no ONNX file, since {reason}.")
        else:
            assert isinstance(model, Extractor)
            _write_finder(model, bundle, draft)
            remarks.append(f"The finder, as ONNX: {out / 'finder.onnx'}. {out / 'example.py'} runs it.")
            if lacking := [name for name in ("opinions", "categories") if name in model.answer_fields]:
                remarks.append(f"It gives aspects and their sentiment, without the model's {' and '.join(lacking)}.")
        for file in filter(Path.is_file, draft.rglob("*")):  # onnx and safetensors leave weights to their owner alone
            shutil.copymode(draft / CARD, file)
    return remarks
