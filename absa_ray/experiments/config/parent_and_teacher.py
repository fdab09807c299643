"""The other models that an experiment names: the parent that its runs start from, and the teacher of its raw texts."""

from typing import Any

from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import Manifest, read_manifest
from absa_ray.config import lookup
from absa_ray.errors import UserError
from absa_ray.io.storage import file_checksum, local_path, open_folder
from absa_ray.text.parsers import NO_PARSER

_OWN_TO_A_RUN = {"temperature", "confidence", "parent_rate", "parent_share", "teacher_passes"}


def _pinned(key: str, given: Any) -> tuple[dict[str, Any], Manifest]:
    section = {"model": given} if isinstance(given, str) else given
    if not isinstance(section, dict) or not isinstance(section.get("model"), str):
        raise UserError(f"{key} needs a model: a bundle, or a run's folder.")
    manifest = read_manifest(find_bundle(section["model"]))
    if section.get("id", manifest.id) != manifest.id:
        raise UserError(
            f"{section['model']} held the model {section['id']}, and now holds {manifest.id}. "
            f"To go on with that one, add --set {key}.id={manifest.id}"
        )
    return section | {"model": open_folder(section["model"]).location, "id": manifest.id}, manifest


def with_sources(values: dict[str, Any]) -> dict[str, Any]:
    """With each model's id. Where the experiment is silent, its parent's settings hold."""
    if values.get("teacher") is not None:
        teacher, _ = _pinned("teacher", values["teacher"])
        if not (texts := local_path(str(teacher.get("texts", "")), "--texts")).is_file():
            raise UserError(f"The teacher needs a file of texts to label, and {texts} is none.")
        values = values | {"teacher": teacher | {"texts": str(texts), "content": file_checksum(texts)}}
    if values.get("init") is None:
        return values
    init, parent = _pinned("init", values["init"])
    if parent.members:
        raise UserError(f"{init['model']} is an ensemble. Start from one of its members, or distil it.")
    _check_kind(values, parent)
    theirs = parent.config.model_dump(mode="json", include={"model", "train"}, exclude={"train": _OWN_TO_A_RUN})
    own = {name: values.get(name) or {} for name in theirs}
    sections = {name: _over(theirs[name], own[name]) for name in theirs if isinstance(own[name], dict)}
    needs_its_trees = values.get("parser", "auto") == "auto" and parent.parser.name != NO_PARSER
    return values | sections | {"init": init} | ({"parser": parent.parser.name} if needs_its_trees else {})


def _over(theirs: Any, own: Any) -> Any:
    if isinstance(theirs, dict) and isinstance(own, dict):
        return theirs | {key: _over(theirs.get(key), value) for key, value in own.items()}
    return own


def _check_kind(values: dict[str, Any], parent: Manifest) -> None:
    model = parent.config.model
    for key in ("name", *model.asset_fields):
        own, theirs = lookup(values, f"model.{key}"), getattr(model, key)
        if own is not None and open_folder(str(own)).location != open_folder(str(theirs)).location:
            raise UserError(
                f"model.{key} is {own}, but the parent's is {theirs}, and a run that starts from it keeps that. "
                "Leave the experiment's name out, or name one that agrees."
            )


def without_passwords(values: dict[str, Any]) -> dict[str, Any]:
    """A storage URI may hold one."""
    secret = (key for key in ("init", "teacher") if "@" in (lookup(values, f"{key}.model") or ""))
    return values | {key: values[key] | {"model": str(open_folder(values[key]["model"]))} for key in secret}
