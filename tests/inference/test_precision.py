import copy
import pickle
import platform

import pytest
import torch
import transformers

import absa_ray
from absa_ray.bundle.files import find_bundle, read_bundle
from absa_ray.inference.avx2_layers import _Linear
from absa_ray.inference.precision import check_precision, set_precision
from absa_ray.inference.predictor import Predictor
from absa_ray.models.encoders.packed_bert import PackedBert
from absa_ray.models.private_ops import cpu_has
from tests.processes import Command
from tests.tiny import SIZES, questions, sample, windows_of


def scores(predictor, records):
    predictions = predictor.predict_batch(records)
    return torch.tensor(
        [list(aspect["scores"].values()) for prediction in predictions for aspect in prediction["aspects"]]
    )


def test_prepacked_weights_predict_as_plain_ones_do(gdd_run):
    plain = Predictor(read_bundle(find_bundle(gdd_run)).load())
    torch.testing.assert_close(scores(absa_ray.load(gdd_run), questions(60)), scores(plain, questions(60)))


@pytest.fixture(params=["openvino", "avx2"])
def kernels(request, monkeypatch):
    """Both kinds of int8 layer run on any x86 CPU, though only one of them is chosen there."""
    if request.param == "avx2" and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("it needs AVX2")
    monkeypatch.setattr("absa_ray.inference.precision.needs_avx2_int8", lambda: request.param == "avx2")
    return request.param


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_faster_precision_stays_near_float32_alone_and_in_a_batch(gdd_run, precision, kernels):
    try:
        check_precision(precision, torch.device("cpu"))
    except absa_ray.UserError as error:
        pytest.skip(str(error))

    fast = absa_ray.load(gdd_run, precision=precision)
    together, alone = scores(fast, questions(60)), scores(fast, questions(1))
    assert 0 < (together - scores(absa_ray.load(gdd_run), questions(60))).abs().mean() < 0.005
    torch.testing.assert_close(alone, together[: len(alone)], atol=0.01, rtol=0)


def test_an_unknown_precision_is_refused(gdd_run):
    with pytest.raises(absa_ray.UserError, match="float32, bfloat16, int8"):
        absa_ray.load(gdd_run, precision="half")


def rounded_weights(model):
    """Return a float32 copy of the model whose encoder weights are rounded as int8 rounds them."""
    plain = copy.deepcopy(model)
    for layer in plain.encoder.transformer.modules():
        if isinstance(layer, torch.nn.Linear):
            step = layer.weight.detach().abs().amax(1, keepdim=True) / 127
            layer.weight.data = (layer.weight.data / step).round() * step
    return plain


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra"])
@torch.no_grad()
def test_int8_states_follow_rounded_weights_and_not_their_batch(parts, tmp_path, monkeypatch, kind, kernels):
    tokenizer = transformers.AutoTokenizer.from_pretrained(parts.encoder)
    sizes = SIZES | {"hidden_size": 128, "intermediate_size": 256, "initializer_range": 0.05}  # whole groups
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **sizes)
    torch.manual_seed(0)
    saved = transformers.AutoModel.from_config(config)
    for weight in (weight for weight in saved.parameters() if weight.ndim == 1):
        weight += 0.2 * torch.randn_like(weight)
    saved.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = parts.model("gdd", encoder=str(tmp_path))
    plain, features = rounded_weights(model), list(map(model.encoder.featurize, windows_of(sample()[:20])))
    if not isinstance(model.encoder.transformer, PackedBert):
        with monkeypatch.context() as patch, pytest.raises(absa_ray.UserError, match="VNNI"):
            patch.setattr("absa_ray.inference.precision.cpu_has", lambda flag: False)
            set_precision(model, "int8")
        if not cpu_has("avx512_vnni"):
            return
    set_precision(model, "int8")

    batch = model.encoder.collate(features)
    found, expected = model.encoder.token_states(batch), plain.encoder.token_states(batch)
    assert (found - expected).norm() < 0.01 * expected.norm()
    alone = torch.cat([model.encoder.token_states(model.encoder.collate([one])) for one in features])
    moved = (alone - found).abs().amax(1)
    assert (moved < 1e-4).float().mean() > 0.8 and moved.max() < 0.03  # a last digit can tip a rounding


@torch.no_grad()
def test_an_avx2_product_neither_overflows_nor_loses_small_features_beside_a_huge_one():
    torch.manual_seed(0)
    weight, bias, values = torch.randn(48, 256).sign(), torch.randn(48), torch.rand(9, 256).round()
    values[:, 5] = 3000
    found = _Linear(weight, bias, torch.tensor([5]))(values.clone())
    torch.testing.assert_close(found, values @ weight.T + bias, atol=0.01, rtol=0)


def test_a_model_in_int8_can_be_sent_to_another_process(gdd_run, kernels):
    predictor = absa_ray.load(gdd_run, precision="int8")
    for twin in (pickle.loads(pickle.dumps(predictor)), copy.deepcopy(predictor)):
        assert torch.equal(scores(twin, questions(5)), scores(predictor, questions(5)))


_IN_INT8 = """
import sys, absa_ray
print(absa_ray.load(sys.argv[1], precision="int8").predict("Great food", ["food"])["aspects"][0]["scores"]["positive"])
import absa_ray.inference.openvino_layers
assert absa_ray.models.private_ops.needs_avx2_int8()
assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]
"""


def test_int8_needs_no_avx512_and_loads_no_telemetry(extract_run, monkeypatch):
    monkeypatch.setattr("absa_ray.inference.precision.needs_avx2_int8", lambda: True)
    older = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    found = float(Command("-c", _IN_INT8, extract_run, env=older).finish().split()[-1])
    [expected] = absa_ray.load(extract_run, precision="int8").predict("Great food", ["food"])["aspects"]
    assert found == pytest.approx(expected["scores"]["positive"], abs=0.01)
