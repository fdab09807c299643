"""What a process does before its large imports. This module must import none of them."""

import gc


def collect_garbage_rarely() -> None:
    """Run the garbage collector less often, or it scans torch's, Ray's and spaCy's objects many times as they load."""
    gc.set_threshold(200_000)
