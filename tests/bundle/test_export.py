"""An exported model gives the same predictions as the original."""

import json
import runpy
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

import absa_ray
from absa_ray.bundle.export.folder import export
from absa_ray.bundle.files import Bundle, find_bundle, read_bundle
from absa_ray.bundle.manifest import ParserInfo
from absa_ray.data.records import Sentence
from absa_ray.data.vectors import unpacked
from absa_ray.errors import UserError
from absa_ray.inference.predictor import Predictor
from absa_ray.tasks.outputs import Options
from absa_ray.text.covering import covering_windows
from absa_ray.text.parsers import NO_PARSER, with_trees
from tests import marked
from tests.processes import STRACE, Command, needed_program
from tests.tiny import SIZES, roughly

FIELDS = ("term", "start", "end", "label", "scores", "confidence")
WITHOUT_TORCH = """
import runpy, sys
sys.modules.update(absa_ray=None, torch=None, transformers=None, onnx=None)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def prediction_of(predictor, text):
    whole = predictor.predict(text)
    parts = {part: [{name: one[name] for name in FIELDS} for one in whole[part]] for part in ("aspects", "opinions")}
    return roughly({"text": text} | parts)


def example_in(folder):
    return runpy.run_path(str(folder / "example.py"))["Finder"]()


def files_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".export-receipt.json")


@pytest.fixture(scope="module")
def manifest(extract_run):
    return read_bundle(find_bundle(extract_run)).manifest.model_copy(
        update={"confidence": (0.7, -0.3), "opinion_confidence": (1.2, 0.4)}
    )


def encoder_folder(parts, kind):
    """Save a random encoder with enough positions for any window of the texts in `PARTS`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(parts.encoder)
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": 514, "initializer_range": 0.1, **SIZES}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, pad_token_id=0, type_vocab_size=1 + (kind == "bert"), **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(parts.folder / f"{kind}-to-export")
    tokenizer.save_pretrained(parts.folder / f"{kind}-to-export")
    return str(parts.folder / f"{kind}-to-export")


@pytest.fixture(
    scope="module",
    params=[("bert", {"reads": "passage"}), ("roberta", {"reads": "sentence", "piece_pooling": "first"})],
    ids=["bert", "roberta"],
)
def exported(request, parts, manifest, tmp_path_factory):
    """An untrained, overconfident extractor and its export. It marks spans everywhere, so any difference shows."""
    kind, changes = request.param
    model, out = parts.model("extract", encoder=encoder_folder(parts, kind), **changes), tmp_path_factory.mktemp(kind)
    with torch.no_grad():
        for tagger in (model.aspect_tagger, model.opinion_tagger):
            tagger.linear.weight *= 8
            tagger.linear.bias.zero_()
        model.unnamed_opinions.evidence.weight *= 4
        for weight in model.encoder.parameters():  # as if fine-tuned; biases start at 0 and would hide a lost one
            weight += 0.05 * torch.randn_like(weight)
    export(Bundle(manifest, model), out)
    return Predictor(Bundle(manifest, model)), example_in(out), out


def test_the_example_predicts_as_the_model_without_torch_absa_ray_or_a_network(cli, extract_run, tmp_path):
    status, out, _ = cli("export", extract_run, "--out", tmp_path / "new/out")
    assert status == 0 and "not give the model's opinions about aspects or categories" in out
    moved = (tmp_path / "new/out").rename(tmp_path / "moved")
    assert len({path.stat().st_mode for path in moved.rglob("*") if path.is_file()}) == 1
    onnx.checker.check_model(moved / "finder.onnx", full_check=True)
    texts, model = [one.text for one in marked.reviews()[:30]], absa_ray.load(extract_run)
    program = *STRACE, tmp_path / "calls", "env", "HOME=" + str(tmp_path / "new"), sys.executable, "-c", WITHOUT_TORCH
    printed = Command(*program, moved / "example.py", *texts, program=needed_program("strace")).finish()
    predictions = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    assert predictions == [prediction_of(model, text) for text in texts]
    assert all(any(one[part] for one in predictions) for part in ("aspects", "opinions"))
    assert "AF_INET" not in (tmp_path / "calls").read_text() and files_in(tmp_path / "new") == []


def test_the_example_gives_the_models_topic_vectors(cli, extract_run, tmp_path):
    cli("export", extract_run, "--out", tmp_path / "out")
    text = "We said never again. The soup was bad."
    own = example_in(tmp_path / "out").predict(text, topic_vectors=True)
    [wanted] = absa_ray.load(extract_run).predictions([{"text": text}], Options(topic_vectors=True))
    vectors = unpacked([one.topic_vector for one in (*wanted.aspects, *wanted.opinions)])
    assert len(vectors) == 2
    assert np.array([one["topic_vector"] for one in own["aspects"] + own["opinions"]]) == pytest.approx(
        vectors, abs=0.01
    )


PARTS = [
    "soup ",
    "Tea ",
    "3.5 ",
    "a.Com ",
    "e\u0301 ",
    "😀",
    "菜",
    "ラーメン",
    "\u200b ",
    " ",
    "\r\n",
    "\n\n",
    ". ",
    "?! ",
    "。",
]
PARTS += ['."', "’s ", ") ", "[SEP] ", "…", "the food was good " * 9 + ". ", "It was bad. " * 9, "and so on " * 37]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PARTS), max_size=12).map(lambda parts: "Tea " + "".join(parts)))
@example("Tea " + "q" * 45 + " x")
def test_any_text_gets_the_same_aspects_and_opinions(exported, text):
    predictor, extractor, _ = exported
    assert extractor.predict(text) == prediction_of(predictor, text)


def test_a_text_without_words_has_no_aspects_and_one_of_too_many_tokens_is_refused(exported):
    _, extractor, _ = exported
    assert extractor("") == extractor(" \u200b") == [] and len(extractor("The food was good. " * 9)) > 3
    with pytest.raises(ValueError, match="more than the encoder takes"):
        extractor("zqzqzqzqzq " * 60)


def test_the_graph_has_the_documented_opset_inputs_and_outputs(exported):
    predictor, extractor, out = exported
    shapes = {one.name: one.shape for one in (*extractor.session.get_inputs(), *extractor.session.get_outputs())}
    assert shapes == {
        "input_ids": ["texts", "pieces"],
        "attention_mask": ["texts", "pieces"],
        "pooling": ["texts", "words", "pieces"],
        "tags": ["texts", "words", 3],
        "sentiment": ["texts", "words", len(predictor.model.labels)],
        "opinion_tags": ["texts", "words", 3],
        "opinion_sentiment": ["texts", "words", len(predictor.model.labels)],
        "unnamed": ["texts", "words", 1],
        "evidence": ["texts", "words", len(predictor.model.labels)],
    }
    assert [(one.domain, one.version) for one in onnx.load(out / "finder.onnx").opset_import] == [("", 17)]
    files = [
        "encoder",
        "example.py",
        "finder.json",
        "finder.onnx",
        "finder.onnx.data",
        "model-card.md",
        "tokenizer.json",
    ]
    assert files_in(out) == files


def test_padding_changes_nothing(exported):
    rng, session = np.random.default_rng(0), exported[1].session
    ids, pooling = rng.integers(5, 200, (2, 9)), rng.random((2, 4, 9), np.float32)
    mask = (np.arange(9) < [[9], [5]]).astype(np.int64)
    together = session.run(None, {"input_ids": ids, "attention_mask": mask, "pooling": pooling * (mask[:, None] > 0)})
    alone = session.run(None, {"input_ids": ids[1:, :5], "attention_mask": mask[1:, :5], "pooling": pooling[1:, :, :5]})
    for batch, one in zip(together, alone, strict=True):
        np.testing.assert_allclose(batch[1:], one, atol=1e-4)


def assert_transformers_opens(folder, encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    opened, loading = transformers.AutoModel.from_pretrained(folder, output_loading_info=True)
    assert all(name.startswith("pooler.") for name in loading["missing_keys"]) and not loading["unexpected_keys"]
    texts = ["The SOUP was bad, but the wine was great.", "Fine"]
    with torch.no_grad():
        states = opened(**tokenizer(texts, padding=True, return_tensors="pt")).last_hidden_state
        for text, row in zip(texts, states):
            own = encoder.token_states(encoder.collate([encoder.featurize(window_of(text))]))
            torch.testing.assert_close(row[: len(own)], own, atol=1e-4, rtol=1e-4)
    return tokenizer


def window_of(text):
    return covering_windows(with_trees([Sentence(text, ())], NO_PARSER)[0])[0]


def test_transformers_opens_the_encoder_and_gives_its_states(exported):
    predictor, _, out = exported
    tokenizer = assert_transformers_opens(out / "encoder", predictor.model.encoder)
    assert sorted(tokenizer.all_special_tokens) == ["[CLS]", "[MASK]", "[PAD]", "[SEP]", "[UNK]"]


def test_a_cased_tokenizer_stays_cased(parts, manifest, tmp_path):
    model = parts.model("gdd")
    saved = json.loads(json.dumps(model.assets.documents["tokenizer"]))
    saved["normalizer"]["lowercase"] = False
    model.assets = replace(model.assets, documents=model.assets.documents | {"tokenizer": saved})
    model.encoder.tokenizer = Tokenizer.from_str(json.dumps(saved))
    export(Bundle(manifest, model), tmp_path)
    assert assert_transformers_opens(tmp_path / "encoder", model.encoder).tokenize("Food food") == ["[UNK]", "food"]


@pytest.mark.parametrize(
    ("name", "changes", "parser", "reason"),
    [
        ("gdd", {}, "spacy:x", "only classifies"),
        ("extract", {"sentiment": "gdd"}, "spacy:x", "GDD's branches"),
        ("extract", {}, "spacy:x", "from the parser spacy:x"),
        ("extract", {"encoder": "electra"}, "none", "is not BERT"),
    ],
)
def test_other_models_give_their_encoder_and_say_why_no_more(parts, manifest, tmp_path, name, changes, parser, reason):
    if "encoder" in changes:
        changes = {"encoder": encoder_folder(parts, changes["encoder"])}
    model, parsed = parts.model(name, **changes), {"parser": ParserInfo(name=parser, version="1")}
    assert reason in export(Bundle(manifest.model_copy(update=parsed), model), tmp_path / "out")[-1]
    assert files_in(tmp_path) == ["out"] and files_in(tmp_path / "out") == ["encoder", "model-card.md"]
    assert_transformers_opens(tmp_path / "out/encoder", model.encoder)


def test_what_has_no_single_encoder_is_refused_and_nothing_is_written_over(
    cli, dmmn_run, extract_run, manifest, tmp_path
):
    assert "dmmn has no Hugging Face encoder" in cli("export", dmmn_run, "--out", tmp_path / "out")[2]
    with pytest.raises(UserError, match="An ensemble"):
        export(Bundle(manifest.model_copy(update={"members": (manifest,)}), None), tmp_path / "out")
    (tmp_path / "mine").write_text("kept")
    for out, cause in ((tmp_path, "is not empty"), (tmp_path / "mine", "is a file")):
        status, _, error = cli("export", extract_run, "--out", out)
        assert status == 2 and cause in error
    assert files_in(tmp_path) == ["mine"] and (tmp_path / "mine").read_text() == "kept"
