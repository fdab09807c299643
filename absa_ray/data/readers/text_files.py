"""Open a text file that may be compressed with gzip, and detect its encoding."""

import gzip
import io
import logging
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO

from absa_ray.errors import UserError

log = logging.getLogger(__name__)

NOT_TEXT = 'the file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 (in Excel, "CSV UTF-8").'
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_SAMPLE = 1 << 20  # bytes


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_suffix(path: Path) -> str:
    """Return the suffix that tells the format: `.csv` for reviews.CSV and for reviews.csv.gz."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def open_bytes(path: Path) -> IO[bytes]:
    return io.BufferedReader(gzip.open(path)) if is_compressed(path) else path.open("rb")


def open_text(path: Path, newline: str | None = None) -> io.TextIOWrapper:
    status = path.stat()
    encoding = _encoding(path.absolute(), (status.st_mtime_ns, status.st_size))
    return io.TextIOWrapper(open_bytes(path), encoding, newline=newline)


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with its number."""
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text := text.strip().lstrip("\ufeff"):  # concatenated files keep their byte-order marks
                yield line, text


def _sample(path: Path) -> bytes:
    """Return the file's first block that is not plain ASCII, extended to end between two characters."""
    with open_bytes(path) as file:
        sample = bytearray(next((part for part in iter(lambda: file.read(_SAMPLE), b"") if not part.isascii()), b""))
        while not sample[-2:].isascii() and (pair := file.read(2)):
            sample += pair
    return bytes(sample)


@lru_cache(maxsize=64)
def _encoding(path: Path, version: tuple[int, int]) -> str:
    """Detect the encoding. `version` is only part of the cache's key, so that a changed file is examined again."""
    from charset_normalizer import from_bytes

    # Chunks of one character turn off the library's "mess" score, which rejects some reviews in valid UTF-8.
    best = from_bytes(_sample(path), steps=1, chunk_size=1, cp_isolation=list(_ENCODINGS), preemptive_behaviour=False)
    if not (found := best.best()):
        raise UserError(NOT_TEXT)
    if found.encoding != "utf_8":
        log.info("%s is read as %s.", path.name, _ENCODINGS[found.encoding])
    return _ENCODINGS[found.encoding]
