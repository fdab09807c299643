"""The experiments that come with the package. This module imports nothing heavy, because --help lists them."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
SHIPPED = next(filter(Path.is_dir, (_PACKAGE / "search_spaces", _PACKAGE.parent / "search_spaces")))


def shipped_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"), key=lambda path: path.stem)}
