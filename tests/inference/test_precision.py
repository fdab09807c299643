import pytest
import torch

import absa_ray
from absa_ray.inference.bundle import find_bundle, read_bundle
from absa_ray.inference.precision import check_precision
from absa_ray.inference.predictor import Predictor
from tests.tiny import questions


def scores(predictor, records):
    answers = predictor.predict_batch(records)
    return torch.tensor([list(aspect["scores"].values()) for answer in answers for aspect in answer["aspects"]])


def test_prepacked_weights_give_the_plain_ones_answers(gdd_run):
    plain = Predictor(read_bundle(find_bundle(gdd_run)).load())
    torch.testing.assert_close(scores(absa_ray.load(gdd_run), questions(60)), scores(plain, questions(60)))


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_faster_precision_stays_near_float32_alone_and_in_a_batch(gdd_run, precision):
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
