"""Examples of verdicts, which say how bad a product is or what the customer did about it, but not what to fix."""

import re

ADVICE = re.compile(r"\b(?:avoid|recommend|stay away|never again|waste of)", re.IGNORECASE)  # to other customers
VERDICTS = (
    *("it is terrible", "very bad", "the worst ever", "it is garbage", "these are awful", "it sucks", "crap"),
    *("it is useless", "not good", "it is annoying", "what a joke", "ridiculous", "it is a scam", "bad experience"),
    *("I hate it", "I don't like it", "very disappointed with it", "not happy at all", "not impressed", "not for me"),
    *("it is just okay", "nothing special", "could be better", "not what I expected", "it has a lot of problems"),
    *("a waste of money", "a waste of time", "not worth it", "save your money", "you get what you pay for"),
    *(
        "don't buy it",
        "do not recommend it",
        "do not order from them",
        "stay away",
        "avoid it",
        "please fix this problem",
    ),
    *("I sent it back", "I had to return it", "returned it for a refund", "I threw it away", "uninstalling it"),
    *("I will never use it again", "we will not be back", "I will buy another brand instead"),
    *("one star", "four stars", "I would give it zero stars"),
)
# Short complaints that do name a cause. An embedder puts them near the verdicts, so they mark the border.
CAUSES = (
    *("too expensive", "it is cheap", "no refund", "my money is missing", "poor quality", "it broke", "unreliable"),
    *("it does not work", "it stopped working", "it keeps crashing", "too slow", "it takes too long", "hard to use"),
    *("too small", "it does not fit", "too noisy", "it is dirty", "bad service", "bad app", "bad sound", "bad food"),
)
PRAISE = ("it is great", "very good", "the best ever", "I love it", "works perfectly", "highly recommend it", "easy")
