import pytest

import absa_ray
from absa_ray.serving import limits
from absa_ray.serving.limits import AspectCounter, TooLarge
from absa_ray.tasks import extraction, forward
from absa_ray.tasks.outputs import Hooks, Options

BARE = {"text": "The soup was terrible but the waiter was great."}
NAMED = {"text": "soup, soup", "aspects": ["soup", "wine"]}


@pytest.fixture(scope="module")
def extractor(extract_run):
    return absa_ray.load(extract_run)


@pytest.mark.parametrize(("explain", "limit"), [(True, "MAX_EXPLAINED"), (False, "MAX_CLASSIFIED")])
def test_named_and_extracted_aspects_may_reach_the_limit_together_and_not_pass_it(
    extractor, monkeypatch, explain, limit
):
    def classified():
        outputs = extractor.predictions(
            [BARE, NAMED], Options(explain), Hooks(count=AspectCounter(explain=explain).add)
        )
        return [one.term for output in outputs for one in output.aspects if one.label]

    monkeypatch.setattr(limits, limit, 4)
    assert classified() == ["soup", "waiter", "soup", "soup"]
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(TooLarge, match="limit of 3 aspects"):
        classified()


@pytest.mark.parametrize("record", [BARE, NAMED], ids=["extracted", "named"])
def test_aspects_past_the_limit_are_not_explained(extractor, monkeypatch, record):
    for module in (extraction, forward):
        monkeypatch.setattr(module, "explain_aspect", lambda *_: pytest.fail("an aspect was explained"))
    monkeypatch.setattr(limits, "MAX_EXPLAINED", 1)
    with pytest.raises(TooLarge):
        extractor.predictions([record], Options(explain=True), Hooks(count=AspectCounter(explain=True).add))
