"""Made-up reviews with every kind of annotation, simple enough for a tiny encoder to learn in seconds."""

import json
import random
from dataclasses import replace
from functools import cache

from absa_ray.data.records import ASPECTS, CATEGORIES, OPINIONS, UNNAMED, Aspect, Category, Sentence

TERMS = {"pizza": "food", "soup": "food", "wine list": "drinks", "waiter": "service", "staff": "service"}
WORDS = {"great": "positive", "really good": "positive", "bad": "negative", "terrible": "negative", "fine": "neutral"}
GRADES = {"terrible": "awful", "bad": "poor", "fine": "so so", "really good": "good", "great": "<b>top"}
COSTLY = "We paid too much."  # has the category price, but no aspect term
VERDICTS = {
    "never again": "negative",
    "loved it": "positive",
}  # opinions about no named aspect, of the category general


def review(rng):
    text, aspects, categories, opinions = "", [], [], []

    def write(words):
        nonlocal text
        text += words
        return words, len(text) - len(words), len(text)

    for _ in range(rng.choice([1, 1, 2])):
        write(" " * bool(text))
        kind = rng.random()
        if kind < 0.08:
            write("We said ")
            words = write(rng.choice(list(VERDICTS)))
            opinions.append(Aspect(*words, VERDICTS[words[0]], category="general"))
            write(".")
        elif kind < 0.2:
            write(rng.choice(["We came last night.", "I was there again."]))
        elif kind < 0.35:
            write(COSTLY)
            categories = [Category("price", "negative")]
        else:
            for at, term in enumerate(rng.sample(list(TERMS), rng.choice([1, 2]))):
                write(" but the " if at else "The ")
                place, _, opinion = write(term), write(" was "), Aspect(*write(rng.choice(list(WORDS))))
                aspects.append(Aspect(*place, WORDS[opinion.term], (opinion,), TERMS[term]))
            write(".")
    marks = frozenset([ASPECTS, OPINIONS, UNNAMED, CATEGORIES])
    return Sentence(text, tuple(aspects), categories=tuple(categories), opinions=tuple(opinions), complete=marks)


@cache
def reviews():
    rng = random.Random(0)
    return list({one.text: one for one in (review(rng) for _ in range(900))}.values())


def write_reviews(path, sentences=None):
    """Write the reviews as a user would, without `marks_all`, and return the path."""
    records = [one.to_record() for one in sentences or reviews()]
    path.write_text("\n".join(json.dumps({k: v for k, v in one.items() if k != "marks_all"}) for one in records))
    return str(path)


def graded():
    """Return the reviews with each aspect labelled by the grade of its opinion."""
    return [
        replace(
            one,
            aspects=tuple(replace(a, label=GRADES[a.opinions[0].term]) for a in one.aspects),
            categories=(),
            opinions=(),
        )
        for one in reviews()
    ]
