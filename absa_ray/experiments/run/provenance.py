"""What produced a result: code and packages."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGES = ("absa-ray", "torch", "transformers", "ray", "optuna", "dgl", "spacy", "stanza", "numpy")


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def git_commit() -> str | None:
    """Return the commit of absa-ray itself: the checkout's, or the one that pip installed from a git URL."""
    root = Path(__file__).parents[3]
    with suppress(OSError, metadata.PackageNotFoundError):
        if (root / ".git").exists():
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
        origin = json.loads(metadata.distribution("absa-ray").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    return None
