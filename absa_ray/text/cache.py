"""A disk cache of parses, keyed by the parser, its version and a hash of the text."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from absa_ray.data.records import Word
from absa_ray.errors import UserError
from absa_ray.io.storage import cache_folder


class ParseCache:
    def __init__(self, parser: str) -> None:
        self.parser = parser
        self.path = cache_folder() / "parses.sqlite"

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.parser}\n{text}".encode()).digest()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS parses (key BLOB PRIMARY KEY, words TEXT)")
                yield database
        except sqlite3.Error as error:
            raise UserError(
                f"The parse cache {self.path} cannot be used ({error}). Delete it, or set ABSA_RAY_CACHE."
            ) from None

    def get(self, texts: Iterable[str]) -> Iterator[tuple[str, list[Word]]]:
        with self._open() as database:
            for text in texts:
                found = database.execute("SELECT words FROM parses WHERE key = ?", [self._key(text)])
                if row := found.fetchone():
                    yield text, [Word(*word) for word in json.loads(row[0])]

    def put(self, parses: Iterable[tuple[str, list[Word]]]) -> None:
        with self._open() as database:
            rows = ((self._key(text), json.dumps(words)) for text, words in parses)
            database.executemany("INSERT OR REPLACE INTO parses VALUES (?, ?)", rows)
