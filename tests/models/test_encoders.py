import numpy as np
import pytest
import torch
import transformers

from absa_ray.data.records import Aspect, Sentence
from absa_ray.errors import UserError
from absa_ray.models import kernels
from absa_ray.models.encoders import vectors
from absa_ray.models.encoders.vectors import VectorsConfig, WordVectors
from absa_ray.models.encoders.word_encoder import EncoderConfig, WordEncoder
from absa_ray.text.parsers import DEFAULT_PARSER, with_trees
from tests.tiny import SIZES, sample, windows_of


def window_of(text):
    return windows_of(with_trees([Sentence(text, (Aspect(text[0], 0, 1),))], DEFAULT_PARSER))[0]


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra"])
def test_word_vectors_and_gradients_equal_hugging_faces(parts, tmp_path, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(parts.encoder)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **SIZES)
    reference = transformers.AutoModel.from_config(config).eval()
    reference.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    settings = EncoderConfig(name="any", encoder=str(tmp_path))
    assets = WordEncoder.gather(settings)
    encoder = WordEncoder(settings, assets).eval()
    encoder.load_state_dict({name.removeprefix("encoder."): value for name, value in assets.pretrained.items()})

    batch = [window_of("I cannot say it doesn't zigzag."), window_of("Great food")]
    found = encoder(encoder.collate([encoder.featurize(window) for window in batch]))
    expected = torch.zeros_like(found)
    for row, window in enumerate(batch):
        text, spans = window.text_and_spans()
        tokens = tokenizer(text, return_offsets_mapping=True)
        states = reference(torch.tensor([tokens.input_ids])).last_hidden_state[0]
        for word, (start, end) in enumerate(spans):
            expected[row, word] = states[[low < end and high > start for low, high in tokens.offset_mapping]].mean(0)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(found)
    ((found + expected) * direction).sum().backward()
    for name, weight in encoder.transformer.named_parameters():
        torch.testing.assert_close(weight.grad, reference.get_parameter(name).grad, atol=1e-3, rtol=1e-3)


def test_words_past_the_encoders_limit_keep_their_own_tokens(parts):
    encoder, window = parts.model("gdd").encoder, window_of("zqzqzqzqzq " * 40 + "food")
    tokens = encoder.featurize(window)
    assert len(tokens.lengths) > 1 and max(tokens.lengths) <= encoder.limit
    for at, word in enumerate(window.words):
        assert encoder.tokenizer.decode(tokens.ids[tokens.link_tokens[tokens.link_words == at]].tolist()) == word


def test_a_users_special_token_is_text(parts):
    encoder = parts.model("gdd").encoder
    assert list(encoder.featurize(window_of("a [SEP] b")).ids).count(encoder.tokenizer.token_to_id("[SEP]")) == 1


def test_fast_dropout_keeps_the_rate_and_the_mean():
    torch.manual_seed(0)
    dropped = kernels.Dropout(0.3)(torch.ones(100_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def gathered(source):
    return WordVectors(WordVectors.gather(VectorsConfig(name="any", vectors=str(source)), windows_of(sample())))


@pytest.mark.parametrize("header", ["", "5 2\n"])
def test_a_vector_file_keeps_common_and_training_words(tmp_path, monkeypatch, header):
    monkeypatch.setattr(vectors, "COMMONEST", 3)
    (tmp_path / "v.txt").write_text(header + "the 1 2\n. . . 3 4 \r\nzebra 5 6\nokapi 7 8\nfood 9 0\n")
    table = gathered(tmp_path / "v.txt")
    assert [table.vector(word).tolist() for word in (". . .", "Zebra", "food")] == [[3, 4], [5, 6], [9, 0]]
    assert table.vector("okapi").tolist() == table.seeded("okapi").tolist() != table.seeded("gnu").tolist()
    assert np.abs(table.vector("okapi")).max() <= 0.25


def test_a_bad_vector_file_names_its_line(tmp_path):
    (tmp_path / "v.txt").write_text("the 1 2\nfood 3\n")
    with pytest.raises(UserError, match=r"v.txt:2"):
        gathered(tmp_path / "v.txt")


def test_an_encoders_embeddings_give_any_word_the_mean_of_its_tokens(parts):
    table = gathered(f"hf:{parts.encoder}")
    assert np.allclose(table.vector("food-food"), (2 * table.vector("food") + table.vector("-")) / 3, atol=1e-6)


def test_a_spacy_model_gives_its_vectors(monkeypatch):
    import spacy

    with pytest.raises(UserError, match="no word vectors"):
        gathered("spacy:en_core_web_sm")
    pipeline = spacy.blank("en")
    pipeline.vocab.set_vector("food", np.array([1, 2], np.float32))
    monkeypatch.setattr(spacy, "load", lambda *arguments, **options: pipeline)
    assert gathered("spacy:en_core_web_sm").vector("food").tolist() == [1, 2]
