"""How the time and the memory of grouping complaints into problems grow, up to a million complaints.

The complaints are made up, and all different. Sums of random word vectors stand in for the embedder, whose time is
linear anyway, and would hide the rest.
"""

import time
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pandas as pd
from scipy import sparse

from absa_ray.data.vectors import unit
from absa_ray.insights.complaints import ComplaintEmbedder
from absa_ray.insights.problems import group_complaints
from absa_ray.insights.product_names import ProductNames
from absa_ray.insights.ranking import rank
from absa_ray.io.tables import MarkedText
from benchmarks.timing import Measurement
from benchmarks.workload import Workload

_PROBLEMS, _VOCABULARY, _WIDTH = 40, 4096, 384
_COMPLAINTS = 1_000_000


def _group(size: int) -> tuple[float, float, int]:
    """Return the seconds, this process's peak memory in GB, and the number of problems found."""
    rng = np.random.default_rng(0)
    words = rng.normal(size=(_VOCABULARY, _WIDTH)).astype(np.float32)

    def embed(texts: Sequence[str]) -> np.ndarray:
        places = [(at, zlib.crc32(word.encode()) % _VOCABULARY) for at, one in enumerate(texts) for word in one.split()]
        counts = sparse.coo_array(
            (np.ones(len(places), np.float32), np.array(places, int).reshape(-1, 2).T), (len(texts), _VOCABULARY)
        )
        return unit(counts.tocsr() @ words)

    kinds = rng.integers(_PROBLEMS, size=size)
    quotes = [MarkedText([(f"part{kind} fails{kind} badly{kind} on day {at}", "")]) for at, kind in enumerate(kinds)]
    mentions = pd.DataFrame({"quote": pd.Series(quotes, dtype=object), "review": range(size)})
    mentions = mentions.assign(confidence=0.9, score=0.9, topic="part")
    stars = pd.Series(rng.integers(1, 6, size=size + size // 10), dtype=float)
    started = time.perf_counter()
    grouped = group_complaints(mentions, ComplaintEmbedder(embed, ProductNames(), ()))
    found = rank(mentions.join(grouped.mentions), stars, ()).problems
    return time.perf_counter() - started, getrusage(RUSAGE_SELF).ru_maxrss / 1e6, len(found)


def measure(work: Workload) -> Iterator[Measurement]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        (first, low, _), (second, high, found) = processes.map(_group, (_COMPLAINTS // 10, _COMPLAINTS))
    yield Measurement(
        f"Grouping and ranking {_COMPLAINTS:,} complaints, against a tenth", f"{second / first:.1f}× the time"
    )
    yield Measurement("… peak memory, for a tenth and for all", f"{low:.1f} GB and {high:.1f} GB")
    yield Measurement("… problems found", f"{found} of {_PROBLEMS}")
