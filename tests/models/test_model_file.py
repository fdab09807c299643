"""A model in a user's file, named as FILE.py:CLASS."""

import json
import shutil

import pytest
import yaml

import absa_ray
from absa_ray.errors import UserError
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.experiments.config.identity import run_id
from tests.processes import ROOT, absa
from tests.tiny import run_without_ray

LAPLACE = (ROOT / "examples/own-model/laplace.py").read_text()


@pytest.fixture
def experiment(parts, tmp_path):
    """Its file of code leaves a mark when it is run."""
    (tmp_path / "laplace.py").write_text(f"{LAPLACE}\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n")
    values = {"extends": parts.experiment("gdd", train={"epochs": 1}), "model": {"name": "laplace.py:Laplace"}}
    (path := tmp_path / "idea.yaml").write_text(yaml.safe_dump(values))
    return str(path)


def test_the_example_has_a_laplace_mask_and_its_code_is_part_of_the_runs_identity(experiment, tmp_path):
    out, before = run_without_ray(experiment, tmp_path / "run"), load_experiment(experiment).config()
    [aspect] = absa_ray.load(out).predict("Soup was very good", ["Soup"], explain=True)["aspects"]
    sigma, mask = (
        aspect["explanation"]["values"]["sigma"],
        [one["weights"]["mask"] for one in aspect["explanation"]["words"]],
    )
    assert mask == pytest.approx([2.718282 ** (-0.2 * at / sigma) / (2 * sigma) for at in range(4)], abs=1e-4)
    assert next(out.glob("runs/*/code.py")).read_text().startswith(LAPLACE)

    moved = shutil.copy(tmp_path / "laplace.py", tmp_path / "run")
    assert load_experiment(experiment, {"model.name": f"{moved}:Laplace"}).config() == before
    (tmp_path / "laplace.py").write_text(LAPLACE.replace("2 * sigma", "3 * sigma"))
    assert run_id(load_experiment(experiment).config(), "") != run_id(before, "")
    with pytest.raises(UserError, match=f"with the model {before.model.name}, not laplace.py:Laplace@"):
        run_without_ray(experiment, out)
    assert load_experiment(str(out)).config().model == before.model
    assert absa_ray.load(out).predict("Soup was very good", ["Soup"], explain=True)["aspects"] == [aspect]


def test_on_another_machine_nothing_runs_the_code_until_the_user_names_it(experiment, tmp_path, monkeypatch, cli):
    out = run_without_ray(experiment, tmp_path / "run")
    (tmp_path / "ran").unlink()
    (tmp_path / "in.jsonl").write_text('{"text": "Good soup", "aspects": ["soup"]}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ABSA_RAY_CACHE", str(tmp_path / "another cache"))
    monkeypatch.setattr("absa_ray.models.user_code._in_use", {})
    [copy] = out.glob("best/code.*.py")
    assert f"absa-ray trust {copy}" in absa("predict", out, "in.jsonl").finish(2)
    for command in (
        ("train", out),
        ("train", out / "best.yaml"),
        ("train", "--init", out, "--data", "sample"),
        ("export", out, "--out", "e"),
    ):
        status, _, error = cli(*command)
        assert status == 2 and "have not named on this machine" in error
    assert cli("report", out)[0] == 0

    manifest = json.loads((out / "best/bundle.json").read_text())
    manifest["config"]["model"]["name"] = f"{tmp_path}/laplace.py:Laplace"
    (shutil.copytree(out / "best", tmp_path / "forged") / "bundle.json").write_text(json.dumps(manifest))
    assert cli("predict", "forged", "in.jsonl")[0] == 2 and not (tmp_path / "ran").exists()

    assert cli("trust", copy)[0] == 0
    assert '"label"' in absa("predict", out, "in.jsonl").finish() and (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("absent.py:A", "", "absent.py is not a Python file"),
        ("a.py", "", "as in a.py:MyModel"),
        ("a.py:Laplas", LAPLACE, "no subclass of Model named Laplas. Its models: Laplace"),
        ("a.py:A", "\n\ndef broken(:", "a.py, line 3: SyntaxError"),
        ("a.py:A", "\nimport my_helpers", "line 2: ModuleNotFoundError.*only installed packages"),
        ("a.py:A", "", "Its models: none"),
        ("a.py:A", "from absa_ray.plugin import Model\nclass A(Model): pass", "must define collate, featurize"),
    ],
)
def test_a_mistake_in_the_name_or_the_file_is_named(tmp_path, monkeypatch, name, code, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text(code)
    with pytest.raises(UserError, match=message):
        load_experiment("gdd", {"model.name": name})


def test_arms_and_a_search_may_name_files_and_an_arm_may_take_another_experiments_recipe(experiment, tmp_path):
    arms = {"mine": {"model.name": "laplace.py:Laplace"}, "dmmn": {"extends": "dmmn", "train.epochs": 2}}
    arms |= {"idea": {"extends": "idea.yaml"}, "wide": {"extends": "ian", "model": {"hidden": 7}}}
    search = {"space": {"model.name": {"choice": ["gdd", "laplace.py:Laplace"]}}}
    (grid := tmp_path / "grid.yaml").write_text(
        yaml.safe_dump({"extends": "gdd", "ablation": {"arms": arms}, "search": search})
    )
    loaded = load_experiment(str(grid))
    loaded.check_space()
    mine, dmmn, idea, wide = (loaded.config(loaded.arms[arm]) for arm in arms)
    assert mine.train == loaded.config().train and mine.model.name == idea.model.name
    assert (
        idea == load_experiment(experiment).config() and dmmn == load_experiment("dmmn", {"train.epochs": 2}).config()
    )
    assert wide == load_experiment("ian", {"model.hidden": 7}).config()

    grid.write_text("extends: gdd\nablation: {arms: {again: {extends: grid.yaml}}}")
    with pytest.raises(UserError, match="extends itself"):
        load_experiment(str(grid))
