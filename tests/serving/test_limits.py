import pytest

import absa_ray
from absa_ray.inference import finding, forward
from absa_ray.serving import limits
from absa_ray.serving.limits import AspectCounter, TooLarge

FOUND = {"text": "The soup was terrible but the waiter was great."}
NAMED = {"text": "soup, soup", "aspects": ["soup", "wine"]}


@pytest.fixture(scope="module")
def finder(extract_run):
    return absa_ray.load(extract_run)


@pytest.mark.parametrize(("explain", "limit"), [(True, "MAX_EXPLAINED"), (False, "MAX_ANSWERS")])
def test_named_and_found_aspects_may_reach_the_limit_together_and_not_pass_it(finder, monkeypatch, explain, limit):
    def judged():
        answers = finder.predict_grouped([FOUND, NAMED], explain=explain, count=AspectCounter(explain=explain).add)
        return [one["term"] for answer in answers for group in answer["aspects"] for one in group if "label" in one]

    monkeypatch.setattr(limits, limit, 4)
    assert judged() == ["soup", "waiter", "soup", "soup"]
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(TooLarge, match="limit of 3 aspects"):
        judged()


@pytest.mark.parametrize("record", [FOUND, NAMED], ids=["found", "named"])
def test_aspects_past_the_limit_are_not_explained(finder, monkeypatch, record):
    for module in (finding, forward):
        monkeypatch.setattr(module, "explain_aspect", lambda *_: pytest.fail("an aspect was explained"))
    monkeypatch.setattr(limits, "MAX_EXPLAINED", 1)
    with pytest.raises(TooLarge):
        finder.predict_grouped([record], explain=True, count=AspectCounter(explain=True).add)
