"""Combine several bundles into one, whose model averages their predictions."""

from collections.abc import Sequence

from absa_ray.bundle.files import StoredBundle, sealed
from absa_ray.bundle.manifest import DataInfo, Member, member_prefix
from absa_ray.bundle.migrations import FORMAT
from absa_ray.config import digest
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import mean_calibration


def averaged(bundles: Sequence[StoredBundle]) -> StoredBundle:
    """Return the ensemble of `bundles`, without scores."""
    bundles = list({bundle.manifest.id: bundle for bundle in bundles}.values())
    manifests = [bundle.manifest for bundle in bundles]
    if nested := [bundle.origin for bundle in bundles if bundle.manifest.members]:
        raise UserError(f"{nested[0]} is an ensemble already. Give its members.")
    if len(bundles) < 2:
        raise UserError("An ensemble needs two different models. A run keeps several with --set keep_models=all.")
    for trait, values in (
        ("labels", {(one.labels, one.label_set) for one in manifests}),
        ("parser", {one.parser.name for one in manifests}),
        ("learnt topics", {frozenset(one.topics.items()) for one in manifests}),
    ):
        if len(values) > 1:
            raise UserError(f"These models cannot be averaged: they differ in their {trait}.")
    fingerprints = sorted({one.data.fingerprint for one in manifests})
    data = DataInfo(
        name="+".join(dict.fromkeys(name for one in manifests for name in one.data.name.split("+"))),
        fingerprint=fingerprints[0] if len(fingerprints) == 1 else digest(fingerprints),
        languages=tuple(dict.fromkeys(language for one in manifests for language in one.data.languages)),
    )
    changes = {
        "format": FORMAT,
        "members": tuple(Member(id=one.id, config=one.config, temperature=one.temperature) for one in manifests),
        **mean_calibration([one.calibration for one in manifests])._asdict(),
        "temperature": 1.0,  # each member has its own
        "revision": manifests[0].revision if len({one.revision for one in manifests}) == 1 else None,
        "data": data,
        "scores": {},
        "run": "",
        "trained_on": " ".join(sorted({text for one in manifests for text in one.trained_on.split()})),
        "taught_on": " ".join(sorted({text for one in manifests for text in one.taught_on.split()})),
    }
    contents = {
        member_prefix(at) + name: content
        for at, bundle in enumerate(bundles)
        for name, content in bundle.contents.items()
    }
    ensemble = sealed(manifests[0].model_copy(update=changes), contents, "the ensemble")
    ensemble.load()  # raises if the members do not go together
    return ensemble
