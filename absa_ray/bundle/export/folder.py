"""Write an export's folder: the encoder, the model card and, where the model allows, the ONNX files."""

import json
import shutil
from pathlib import Path

from absa_ray.bundle.card import CARD, write_card
from absa_ray.bundle.export.encoder_folder import write_encoder
from absa_ray.bundle.export.graph import ExtractorGraph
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
        return "this model only classifies the aspects that it is given"
    if model.config.used_branches != "neither":
        return "this extractor classifies with GDD's branches"
    if bundle.manifest.parser.name != NO_PARSER:
        return f"this extractor takes its words from the parser {bundle.manifest.parser.name}"
    if not isinstance(model.encoder.transformer, PackedBert):
        return "its encoder's architecture is not BERT, RoBERTa or XLM-R"
    return None


def _write_onnx_files(model: Extractor, bundle: Bundle, out: Path) -> None:
    manifest = bundle.manifest
    graph = ExtractorGraph(
        model.encoder.transformer, model.aspect_tagger.linear, model.classifier, manifest.temperature
    )
    graph.save(out / "finder.onnx")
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
    """Export a model to the folder `out`, and return the lines that tell the user what was written."""
    model, encoder = bundle.model, getattr(bundle.model, "encoder", None)
    if bundle.manifest.members:
        raise UserError(
            "An ensemble has no single encoder. Export a member, or a student that `distill` trains from it."
        )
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
            _write_onnx_files(model, bundle, draft)
            remarks.append(f"The extractor, as ONNX: {out / 'finder.onnx'}. {out / 'example.py'} runs it.")
            if lacking := [name for name in ("opinions", "categories") if name in model.answer_fields]:
                remarks.append(
                    f"The ONNX file gives aspects and their sentiment, without the model's {' and '.join(lacking)}."
                )
        for file in filter(Path.is_file, draft.rglob("*")):  # onnx and safetensors write files with mode 0600
            shutil.copymode(draft / CARD, file)
    return remarks
