"""Names of encoders on the Hugging Face Hub, and why one could not be fetched."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import version

from absa_ray.errors import UserError

_ON_THE_HUB = re.compile(r"((?:\w[\w.-]*/)?\w[\w.-]*)(?:@(\w[\w./-]*))?")  # [OWNER/]NAME[@REVISION]


def locate(encoder: str) -> tuple[str, str | None]:
    """Return the encoder's folder or its name on the Hub, and the revision that it is pinned to, if any."""
    if os.path.isdir(folder := os.path.expanduser(encoder)):
        return folder, None
    if not (parts := _ON_THE_HUB.fullmatch(encoder)):
        raise UserError(f"Could not load the encoder {encoder!r}: there is no such folder.")
    return parts[1], parts[2]


def latest_commit(encoder: str) -> str | None:
    """Return the commit that the encoder's name stands for, or None for a folder. Offline, it is the cached one."""
    source, revision = locate(encoder)
    if os.path.isdir(source):
        return None
    from huggingface_hub import hf_hub_download

    try:
        return os.path.basename(os.path.dirname(hf_hub_download(source, "config.json", revision=revision)))
    except Exception as error:  # the errors of the Hub's HTTP client differ between its versions
        raise load_error(encoder, error) from None


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def load_error(encoder: str, error: Exception) -> UserError:
    return UserError(f"Could not load the encoder {encoder!r}: {_why(error)}")


def _why(error: Exception) -> str:
    """Name the cause and the remedy. transformers raises an OSError for most, with the Hub's own error behind it."""
    from huggingface_hub import errors

    chain = list(_chain(error))
    statuses = {getattr(getattr(one, "response", None), "status_code", 0) for one in chain}

    def has(kind: type[Exception]) -> bool:
        return any(isinstance(one, kind) for one in chain)

    if has(errors.GatedRepoError):
        return "it is gated. Accept its terms on its Hugging Face page, and set HF_TOKEN to your access token."
    if 429 in statuses:
        return (
            "Hugging Face is limiting the rate of your requests. Wait a few minutes, or set HF_TOKEN for a higher one."
        )
    if has(errors.RevisionNotFoundError):
        return "it has no such revision. After the @, give a commit, a tag or a branch."
    if has(errors.RepositoryNotFoundError):
        return "there is no such folder, and no such model on Hugging Face. If it is private, set HF_TOKEN."
    if has(errors.LocalEntryNotFoundError):
        return f"it is not in this machine's cache, and Hugging Face did not give it. ({first_line(chain[-1])})"
    if "trust_remote_code" in str(error):
        return "it needs code of its own, which absa-ray does not run. Choose an architecture that transformers has."
    if "torch.load" in str(error) and "v2.6" in str(error):
        return (
            f"it has only pytorch_model.bin, which is not safe to read with torch {version('torch')}. Keep this "
            "torch, since DGL may need it. On a machine with torch 2.6 or later, load the encoder with transformers, "
            "call save_pretrained, and give that folder. Or pin a revision that has model.safetensors: NAME@REVISION."
        )
    return f"give a name on Hugging Face or a local folder. ({first_line(error)})"
