"""What a process does before its large imports. This module must import none of them."""

import gc


def collect_garbage_rarely() -> None:
    """Otherwise the collector scans torch's, Ray's and spaCy's objects many times during their import."""
    gc.set_threshold(200_000)
