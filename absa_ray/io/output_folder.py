"""A folder that a command may share with the user's files. A receipt in it says which files the command wrote."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from absa_ray.errors import UserError
from absa_ray.io.storage import Folder
from absa_ray.io.writing import draft_folder, names_in, publish

log = logging.getLogger(__name__)

#: Maps a file's path in the folder to the checksums that it may have: one, or two while it is being replaced.
Receipt = dict[str, list[str]]


def _checksum(folder: Folder, name: str) -> str:
    """Return a file's SHA-256, or "" if `name` is a folder."""
    return "" if os.path.isdir((folder / name).location) else hashlib.sha256(folder.read(name)).hexdigest()


@dataclass(frozen=True)
class OutputFolder:
    folder: Folder
    command: str
    recognise: Callable[[Folder], Iterable[str]] = lambda folder: ()  # finds the command's files without a receipt
    editable: Collection[str] = ()  # files that the user is meant to change. The command itself keeps those changes
    last: str = ""  # the file to write last, because a reader finds the others through it
    starts_empty: bool = False  # whether the command's first output needs a new or empty folder
    skips: bool = False  # whether a user's file is skipped with a warning, instead of stopping the command

    @property
    def _receipt_name(self) -> str:
        return f".{self.command}-receipt.json"

    def _receipt(self) -> Receipt:
        """Read the receipt, which is empty if the command has written nothing here."""
        with suppress(FileNotFoundError, UserError):
            stored = self.folder.read_json(self._receipt_name)
            if isinstance(stored, dict) and all(map(_is_entry, stored, stored.values())):
                return stored
        found = filter(self.folder.has, self.recognise(self.folder))
        return {name: [checksum] for name in found if (checksum := _checksum(self.folder, name))}

    def check(self, names: Iterable[str] = ()) -> tuple[Receipt, set[str]]:
        """Refuse if writing `names` would replace a user's file. Return the receipt and the names to skip."""
        if os.path.isfile(self.folder.location):
            raise UserError(f"{self.folder} is a file. Name a folder as --out.")
        receipt, skipped = self._receipt(), set()
        if self.starts_empty and not receipt and names_in(self.folder):
            raise UserError(f"{self.folder} is not empty. Choose another --out.")
        for name in filter(self.folder.has, names):
            if (receipt and name in self.editable) or _checksum(self.folder, name) in receipt.get(name, ()):
                continue
            cause = "has changed since `{}` wrote it" if name in receipt else "was not written by `{}`"
            fault = f"{self.folder / name} {cause.format(self.command)}"
            if not self.skips:
                raise UserError(f"{fault}, and would be replaced. Move it, or choose another --out.")
            log.warning("%s, so it is not brought up to date. Move it, and run `%s`.", fault, self.command)
            skipped.add(name)
        return receipt, skipped

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield an empty folder. The files put into it replace those that the command wrote here before."""
        self.check()
        with draft_folder(self.folder) as path:
            yield path
            drafted = sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
            old, skipped = self.check(name for name in drafted if not self._is_unchanged(path, name))
            names = sorted((name for name in drafted if name not in skipped), key=lambda name: name == self.last)
            new = {name: [_checksum(Folder(str(path)), name)] for name in names if name not in self.editable}
            if not self.folder.has(self._receipt_name):
                self._keep_copies([name for name in old if old[name] != new.get(name) and name not in self.editable])
            # The receipt goes first, with both versions, so that a command that is killed midway owns what it leaves.
            both = {name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in old | new}
            self._publish(path, both, names)
            for name in filter(self.folder.has, old.keys() - {*drafted, *self.editable}):
                if _checksum(self.folder, name) in old[name]:
                    self.folder.remove(name)
            if both != new:
                self._publish(path, new, ())

    def _is_unchanged(self, draft: Path, name: str) -> bool:
        """Replacing a file by its equal loses nothing, whoever wrote it."""
        return self.folder.has(name) and _checksum(self.folder, name) == _checksum(Folder(str(draft)), name)

    def _keep_copies(self, names: Collection[str]) -> None:
        """Copy files that were recognised without a receipt, and so may hold edits that nothing shows."""
        copies = self.folder / f".{self.command}-previous"
        for name in names:
            copies.write(f"{_checksum(self.folder, name)[:8]}-{Path(name).name}", self.folder.read(name))
        if names:
            log.info("The files that are replaced are saved in %s, in case you have edited them.", copies)

    def _publish(self, draft: Path, receipt: Receipt, names: Iterable[str]) -> None:
        (draft / self._receipt_name).write_text(json.dumps(receipt, indent=1, sort_keys=True))
        publish(draft, self.folder, [self._receipt_name, *names])


def _is_entry(name: str, checksums: object) -> bool:
    """Check one entry of a receipt. Listed files may get deleted, so a path outside the folder is not accepted."""
    inside = not Path(name).anchor and ".." not in Path(name).parts
    return inside and isinstance(checksums, list) and all(checksums)
