"""The models that an experiment names: the parent that its runs start from, and the teacher that labels its texts."""

from typing import Any

from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import Manifest, read_manifest
from absa_ray.config import lookup
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import Calibration
from absa_ray.io.storage import file_checksum, local_path, open_folder
from absa_ray.text.parsers import NO_PARSER

_NOT_INHERITED = {*Calibration._fields, "mix", "parent_rate", "parent_share", "teacher_passes"}


def _pinned(key: str, given: Any) -> tuple[dict[str, Any], Manifest]:
    """Complete the section `key` with its model's absolute location and id, and return that model's manifest too."""
    section = {"model": given} if isinstance(given, str) else given
    if not isinstance(section, dict) or not isinstance(section.get("model"), str):
        raise UserError(f"{key} needs a model: a bundle, or an output folder.")
    manifest = read_manifest(find_bundle(section["model"]))
    if section.get("id", manifest.id) != manifest.id:
        raise UserError(
            f"{section['model']} held the model {section['id']}, and now holds {manifest.id}. "
            f"To use the new one, add --set {key}.id={manifest.id}"
        )
    return section | {"model": open_folder(section["model"]).location, "id": manifest.id}, manifest


def with_parent_and_teacher(values: dict[str, Any]) -> dict[str, Any]:
    """Pin the parent and the teacher by their ids, and take from the parent each setting that `values` lack."""
    if values.get("teacher") is not None:
        teacher, manifest = _pinned("teacher", values["teacher"])
        values = _with_topic_embedder(values, manifest, "teacher")
        if not (texts := local_path(str(teacher.get("texts", "")), "--texts")).is_file():
            raise UserError(f"The teacher needs a file of texts to label, and {texts} is not a file.")
        values = values | {"teacher": teacher | {"texts": str(texts), "content": file_checksum(texts)}}
    if values.get("init") is None:
        return values
    init, parent = _pinned("init", values["init"])
    if parent.members:
        raise UserError(f"{init['model']} is an ensemble. Start from one of its members, or distil it.")
    _check_same_model(values, parent)
    values = _with_topic_embedder(values, parent, "parent")
    inherited = parent.config.model_dump(mode="json", include={"model", "train"}, exclude={"train": _NOT_INHERITED})
    own = {name: values.get(name) or {} for name in inherited}
    sections = {name: _overlaid(inherited[name], own[name]) for name in inherited if isinstance(own[name], dict)}
    needs_its_trees = values.get("parser", "auto") == "auto" and parent.parser.name != NO_PARSER
    return values | sections | {"init": init} | ({"parser": parent.parser.name} if needs_its_trees else {})


def _with_topic_embedder(values: dict[str, Any], manifest: Manifest, role: str) -> dict[str, Any]:
    """Have an extractor learn its topics in the space of its teacher or parent, unless its own setting is null."""
    theirs, own = manifest.topic_embedder, values.get("model")
    if not (theirs and isinstance(own, dict) and own.get("name") == manifest.config.model.name):
        return values
    if own.get("topic_embedder") not in (None, theirs):
        raise UserError(f"model.topic_embedder is {own['topic_embedder']}, but the {role}'s is {theirs}. Leave it out.")
    return values | {"model": {"topic_embedder": theirs} | own}


def _overlaid(inherited: Any, own: Any) -> Any:
    if isinstance(inherited, dict) and isinstance(own, dict):
        return inherited | {key: _overlaid(inherited.get(key), value) for key, value in own.items()}
    return own


def _check_same_model(values: dict[str, Any], parent: Manifest) -> None:
    model = parent.config.model
    for key in ("name", *model.asset_fields):
        own, inherited = lookup(values, f"model.{key}"), getattr(model, key)
        if own is not None and open_folder(str(own)).location != open_folder(str(inherited)).location:
            raise UserError(
                f"model.{key} is {own}, but the parent's is {inherited}, and a run cannot change that. "
                "Leave the experiment's name out, or name an experiment that agrees with the parent."
            )


def without_passwords(values: dict[str, Any]) -> dict[str, Any]:
    """Strip the credentials from the storage URIs of the parent and the teacher."""
    secret = (key for key in ("init", "teacher") if "@" in (lookup(values, f"{key}.model") or ""))
    return values | {key: values[key] | {"model": str(open_folder(values[key]["model"]))} for key in secret}
