import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers

import absa_ray
from absa_ray.errors import UserError
from absa_ray.models.encoders.pretrained import load_pretrained
from absa_ray.run_config import TrainConfig
from absa_ray.training.loop import Trainer
from tests.tiny import SIZES, run_without_ray, sample, windows_of


@pytest.fixture
def folder(parts, tmp_path):
    return shutil.copytree(parts.encoder, tmp_path / "encoder")


def configure(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def rewrite(folder, rename):
    """`rename` gives each weight's new name, or None to drop it."""
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    kept = {rename(name): value for name, value in weights.items() if rename(name)}
    safetensors.torch.save_file(kept, folder / "model.safetensors", {"format": "pt"})


def without_tokenizer(folder, keep=()):
    for file in folder.iterdir():
        if file.name not in ("config.json", "model.safetensors", *keep):
            file.unlink()


def with_a_smaller_table(folder):
    transformers.BertModel(transformers.BertConfig(vocab_size=50, **SIZES)).save_pretrained(folder)


FAULTS = {
    "one weight": (lambda at: rewrite(at, lambda name: "1.output.dense.w" not in name and name), "lacks 1 of"),
    "other names": (lambda at: rewrite(at, lambda name: f"backbone.{name}"), "lacks 37 of"),
    "more layers": (lambda at: configure(at, num_hidden_layers=3), "lacks 16 of"),
    "other shapes": (lambda at: configure(at, intermediate_size=64), "lacks 6 of"),
    "cut short": (lambda at: (at / "model.safetensors").write_bytes(b"\xff" * 99), "Could not load"),
    "no tokenizer": (without_tokenizer, "has no tokenizer"),
    "no vocabulary": (lambda at: without_tokenizer(at, ["tokenizer_config.json"]), "has no tokenizer"),
    "another's tokenizer": (with_a_smaller_table, "but the encoder only 50"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_encoder_that_would_start_from_random_or_read_no_word_is_refused(folder, fault):
    spoil, message = FAULTS[fault]
    spoil(folder)
    with pytest.raises(UserError, match=message):
        load_pretrained(str(folder))


def test_a_checkpoint_with_another_head_and_no_pooler_is_whole(folder):
    saved = transformers.BertForMaskedLM.from_pretrained(folder)
    saved.save_pretrained(folder)
    torch.testing.assert_close(load_pretrained(str(folder))[0].state_dict(), saved.bert.state_dict())


def test_a_folder_shaped_like_deberta_v3_trains_and_its_tokens_are_sentencepieces_own(parts, tmp_path):
    import sentencepiece

    folder = tmp_path / "deberta"
    config = transformers.DebertaV2Config(
        vocab_size=400,
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        type_vocab_size=0,
        **SIZES,
    )
    transformers.DebertaV2Model(config).save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "spm"}')
    specials = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(sentence.text for sentence in sample()),
            model_writer=file,
            vocab_size=390,
            character_coverage=1,
            minloglevel=2,
            **{f"{name}_id": number for number, name in enumerate(specials)},
            **{f"{name}_piece": token for name, token in specials.items()},
        )
    own = sentencepiece.SentencePieceProcessor(str(folder / "spm.model"))
    encoder = parts.model("gdd", encoder=str(folder)).encoder
    for window in windows_of(sample()[:40]):
        tokens = encoder.featurize(window)
        assert tokens.ids.tolist() == [1, *own.encode(window.text_and_spans()[0]), 2]
        for at, word in enumerate(window.words):
            assert word in own.decode(tokens.ids[tokens.link_tokens[tokens.link_words == at]].tolist())

    changes = {"model.encoder": str(folder), "train.layer_decay": 0.9, "train.epochs": 1}
    run = run_without_ray(parts.experiment("gdd"), tmp_path / "run", changes)
    shutil.rmtree(folder)
    assert "label" in absa_ray.load(run).predict("Great food.", ["food"])["aspects"][0]


@pytest.mark.parametrize("setting", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
@pytest.mark.parametrize("activation", ["gelu", "relu"], ids=["packed", "transformers"])
def test_the_encoder_drops_out_as_much_as_hugging_faces_and_only_in_training(parts, folder, setting, activation):
    configure(folder, hidden_act=activation, **{setting: 0.3})
    model = parts.model("gdd", encoder=str(folder), dropout=0)
    trainer = Trainer(model, sample()[:1], sample()[:1], TrainConfig(), 0)
    assert (trainer.evaluate_dev().logits == trainer.evaluate_dev().logits).all()
    assert trainer.backward(trainer.own_part([0])) != trainer.backward(trainer.own_part([0]))

    batch = model.encoder.collate([model.encoder.featurize(trainer.windows[0])] * 300)
    reference = transformers.AutoModel.from_pretrained(folder).train()
    with torch.no_grad():
        ours = model.encoder.token_states(batch).unflatten(0, (300, -1))
        theirs = reference(batch.ids.view(300, -1)).last_hidden_state
    assert ours.var(0).mean().item() == pytest.approx(theirs.var(0).mean().item(), rel=0.07)
