"""A folder that a command may share with the user's files. A receipt in it says which files the command wrote."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from absa_ray.errors import UserError
from absa_ray.storage import Folder
from absa_ray.writing import files_in, require_folder, whole_folder

#: By a file's path in the folder, the checksums that it may have: two while it is being replaced.
Receipt = dict[str, list[str]]


def _checksum(folder: Folder, name: str) -> str:
    """Empty for a folder of that name."""
    try:
        return hashlib.sha256(folder.read(name)).hexdigest()
    except IsADirectoryError:
        return ""


@dataclass(frozen=True)
class OutputFolder:
    """`recognise` names the command's files by their content, in a folder that has no receipt.

    `editable` files are meant to be changed by the user. The command itself must keep those changes.
    """

    folder: Folder
    command: str
    recognise: Callable[[Folder], Iterable[str]] = lambda folder: ()
    editable: Collection[str] = ()

    @property
    def receipt_name(self) -> str:
        return f".{self.command}-receipt.json"

    def receipt(self) -> Receipt:
        """Empty if the command has written nothing here."""
        require_folder(self.folder)
        with suppress(FileNotFoundError, UserError):
            stored = self.folder.read_json(self.receipt_name)
            if isinstance(stored, dict) and all(map(_is_entry, stored, stored.values())):
                return stored
        return {name: [_checksum(self.folder, name)] for name in self.recognise(self.folder)}

    def check(self, names: Iterable[str]) -> Receipt:
        """Refuse if writing these would replace what the command did not write. Gives the receipt."""
        receipt = self.receipt()
        for name in filter(self.folder.has, names):
            if (receipt and name in self.editable) or _checksum(self.folder, name) in receipt.get(name, ()):
                continue
            cause = "has changed since `{}` wrote it" if name in receipt else "was not written by `{}`"
            raise UserError(
                f"{self.folder / name} {cause.format(self.command)}, and would be replaced. "
                "Move it, or choose another --out."
            )
        return receipt

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Gives an empty folder, whose files take the place of the command's earlier ones."""
        with whole_folder(self.folder, last=self.receipt_name) as path:
            yield path
            names, draft = files_in(path), Folder(str(path))
            old = self.check(names)
            new = {name: [_checksum(draft, name)] for name in names if name not in self.editable}
            draft.write_json(self.receipt_name, new)
            if self.folder.has(""):  # so that a command that is killed between two files owns both versions
                both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
                self.folder.write_json(self.receipt_name, both)
            for name in filter(self.folder.has, old.keys() - {*names, *self.editable}):
                if _checksum(self.folder, name) in old[name]:
                    self.folder.remove(name)


def _is_entry(name: str, checksums: object) -> bool:
    """A receipt has files deleted, so it may name none outside its folder."""
    inside = not Path(name).is_absolute() and ".." not in Path(name).parts
    return inside and isinstance(checksums, list) and all(checksums)
