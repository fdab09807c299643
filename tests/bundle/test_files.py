import shutil

import pytest

import absa_ray
from absa_ray.bundle.card import model_card
from absa_ray.bundle.files import read_bundle, remove_bundle
from absa_ray.bundle.manifest import DataInfo
from absa_ray.data.benchmarks import BENCHMARKS
from absa_ray.io.storage import Folder


def test_damaged_and_newer_bundles_are_refused(gdd_run, tmp_path):
    shutil.copytree(gdd_run / "best", tmp_path, dirs_exist_ok=True)
    [weights] = tmp_path.glob("weights.*")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(absa_ray.UserError, match="checksum"):
        absa_ray.load(tmp_path)
    (tmp_path / "bundle.json").write_text('{"format": 99}')
    with pytest.raises(absa_ray.UserError, match="Upgrade"):
        absa_ray.load(tmp_path)


def test_a_save_that_stops_at_any_file_leaves_the_previous_bundle_whole(gdd_run, dmmn_run, tmp_path):
    class Failing(Folder):
        def write(self, name, content):
            self.left -= 1
            if self.left < 0:
                raise OSError("No space left on device")
            super().write(name, content)

    old, new, target = Folder(str(gdd_run / "best")), Folder(str(dmmn_run / "best")), Failing(str(tmp_path))
    read_bundle(old).write(Folder(str(tmp_path)))
    for target.left in range(len(new.names())):
        with pytest.raises(OSError, match="space"):
            read_bundle(new).write(target)
        assert absa_ray.load(tmp_path).manifest.config.model.name == "gdd"
    read_bundle(new).write(Folder(str(tmp_path)))
    assert target.names() == new.names()


@pytest.mark.parametrize("damaged", ["nothing", "weights.*", "bundle.json"])
def test_replacing_or_removing_a_bundle_deletes_only_what_a_save_wrote(gdd_run, dmmn_run, tmp_path, damaged):
    folder, new = Folder(str(tmp_path)), Folder(str(dmmn_run / "best"))
    read_bundle(Folder(str(gdd_run / "best"))).write(folder)
    for path in tmp_path.glob(damaged):
        path.write_text("{")
    mine = ["eval.test.json", "eval.202601311200.json", "weights.old.safetensors", "notes.md.partial"]
    for name in (*mine, f".{'0a' * 16}.partial"):
        folder.write(name, b"{}")
    (tmp_path / "scores.0123456789ab.json").mkdir()
    mine.append("scores.0123456789ab.json")

    read_bundle(new).write(folder)
    assert folder.names() == sorted([*new.names(), *mine])
    remove_bundle(folder)
    assert folder.names() == sorted(mine)


def test_a_bundle_replaced_before_any_of_a_readers_reads_is_read_whole(gdd_run, dmmn_run, tmp_path):
    old, new = (read_bundle(Folder(str(run / "best"))) for run in (gdd_run, dmmn_run))

    class Replaced(Folder):
        def read(self, name):
            if self.left == 0:
                new.write(Folder(self.location))
            self.left -= 1
            return super().read(name)

    folder, found = Replaced(str(tmp_path)), []
    for folder.left in range(len(old.contents) + 2):
        old.write(Folder(str(tmp_path)))
        bundle = read_bundle(folder)
        found.append((bundle.manifest, bundle.contents))
    assert found == [(new.manifest, new.contents)] * (len(old.contents) + 1) + [(old.manifest, old.contents)]


def test_a_bundles_card_gives_its_data_scores_and_languages(gdd_run, extract_run):
    classifier, extractor = ((run / "best/model-card.md").read_text() for run in (gdd_run, extract_run))
    scores = absa_ray.load(extract_run).manifest.scores["test"]
    assert f"| test | {scores['n']} | {100 * scores['extraction']['span_f1']:.1f} |" in extractor
    assert "`marked.jsonl`: the trainer's own data" in extractor
    assert (
        "labelled by a language model" in classifier
        and "seem to be in: en." in classifier
        and "Span F1" not in classifier
    )


def test_a_card_credits_every_benchmark_and_keeps_a_files_name_as_text(gdd_run):
    manifest = absa_ray.load(gdd_run).manifest
    data = DataInfo(name="+".join([*BENCHMARKS, "<b>`|\n# mine"]), fingerprint="")
    card = model_card(manifest.model_copy(update={"data": data, "scores": {}}))
    assert card.count("labelled by") == len(BENCHMARKS) and "- `<b> # mine`: " in card
    assert "`mams`: labelled by Jiang et al., 2019. From https://github.com/siat-nlp/MAMS-for-ABSA\n" in card
