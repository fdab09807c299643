import csv
import random
from itertools import product

import pytest

from tests import marked


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    """600 different reviews. In the north, and everywhere from July on, the soup is terrible."""
    rng, path = random.Random(1), tmp_path_factory.mktemp("export") / "reviews.csv"
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["Review", "Branch", "Posted", "Rating"])
        others = [f"The {term} was {word}." for term in ("waiter", "pizza", "staff") for word in marked.WORDS]
        for rest in rng.sample(list(product(others, repeat=3)), 600):
            branch, month = rng.choice(["north", "south", "=east"]), rng.randint(1, 12)
            bad = branch == "north" or month > 6 or rng.random() < 0.1
            text = " ".join([f"The soup was {'terrible' if bad else 'great'}.", *rest])
            table.writerow([text, branch, f"{rng.randint(1, 28)}/{month}/2025", 2 if bad else 5])
    return path


@pytest.fixture
def analyze(cli, extract_run, parts, tmp_path):
    """Into the folder `out`, with tiny models."""
    return lambda *arguments: cli(
        "analyze", extract_run, "--out", tmp_path / "out", "--embedder", parts.encoder, *arguments
    )
