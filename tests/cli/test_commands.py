import json
from importlib.metadata import version

import pytest
import typer

import absa_ray
from absa_ray.cli.app import app
from absa_ray.cli.examples import EXAMPLES
from absa_ray.data.dataset import SAMPLE
from tests.processes import Command

TEXT = "Great food, slow service."


def test_evaluate_repeats_the_runs_own_scores(cli, gdd_run):
    row = json.loads((gdd_run / "best/bundle.json").read_text())["scores"]["dev"]
    scores = json.loads(cli("evaluate", gdd_run, "--data", "sample", "--split", "dev", "--json")[1])
    assert (scores["accuracy"], scores["macro_f1"], scores["n"]) == (row["accuracy"], row["macro_f1"], row["n"])
    assert json.loads(cli("evaluate", gdd_run, "--data", "sample", "--json")[1])["split"] == "test"
    assert "confusion matrix" in cli("evaluate", gdd_run, "--data", "sample")[1]


def test_evaluate_knows_an_edited_training_file_and_warns_of_seen_texts(cli, gdd_run, tmp_path):
    (edited := tmp_path / "edited.jsonl").write_text("\n".join(SAMPLE.read_text().splitlines()[::-1]))
    scores = json.loads(cli("evaluate", gdd_run, "--data", edited, "--json")[1])
    assert (scores["split"], scores["n"]) == ("test", 126)
    assert "trained on 621 of these 767" in cli("evaluate", gdd_run, "--data", edited, "--split", "all")[2]


def test_evaluate_scores_a_new_file_whole_and_arts_for_robustness(cli, gdd_run, tmp_path):
    row = {"sentence": TEXT, "term": "food", "from": 6, "to": 10}
    label = absa_ray.load(gdd_run).predict(TEXT, ["food"])["aspects"][0]["label"]
    wrong = "neutral" if label != "neutral" else "positive"
    cases = {"a": label, "a_adv1": label, "b": label, "b_adv1": wrong}
    (tmp_path / "a.json").write_text(json.dumps({key: row | {"polarity": value} for key, value in cases.items()}))
    scores = json.loads(cli("evaluate", gdd_run, "--data", tmp_path / "a.json", "--split", "test", "--json")[1])
    assert (scores["n"], scores["accuracy"], scores["robustness"]) == (4, 0.75, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune nonesuch", "quickstart"),
        ("train --set model.droput=0.1", "model.droput: unknown key"),
        ("train --set model.dropout=2", "model.dropout"),
        ("train --set model.name=bart", "gdd, dmmn"),
        ("train --set oops", "KEY=VALUE"),
        ("train --data nowhere.csv", "not a file"),
        ("ablate dmmn --data sample --arms typo", "no-moments"),
        ("ablate dmmn --data sample --set model.vectors=absent.txt --dry-run", "absent.txt is not a file"),
        ("ablate dmmn --data sample --set model.vectors=spacy:xx_absent --dry-run", "parser install"),
        ("ablate gdd --data sample --set model.encoder=./absent --dry-run", "no such folder"),
        ("train --set train=3", "train: Input should be keys with values\n"),
        ("train --set data=3", "data: Input should be a valid string or a list\n"),
        ("evaluate nowhere --data sample", "holds no model"),
        ("report nowhere", "not the folder of a run"),
        ("data fetch imdb", "rest14"),
        ("parser install nltk", "not a parser"),
        ("serve nowhere --host 0.0.0.0", "ABSA_RAY_TOKEN"),
    ],
)
def test_a_mistake_ends_in_one_message_and_status_2(cli, arguments, message):
    status, out, error = cli(*arguments.split())
    assert (status, out) == (2, "") and message in error and "Traceback" not in error


def test_help_imports_neither_torch_nor_ray():
    imported = [
        line.rpartition("|")[2].strip()
        for line in Command("-X", "importtime", "-m", "absa_ray", "--help").finish().splitlines()
    ]
    assert "typer" in imported and not {"torch", "ray"} & set(imported)


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("data check sample --labels neg,pos --labels neg,neu,pos", "--labels"),
        ("data check sample --columns id=a,id=b", "--columns"),
        ("predict a b --out=c.txt --out d.txt", "--out"),
        ("models rollback a --port 1 --port 2", "--port"),
        ("train --data absent --set seed=1 --set seed=2", "seed"),
        ("train --data absent --set seed=1 --seed 2", "seed"),
        ("serve absent --precision int8 --set precision=float32", "precision"),
    ],
)
def test_a_flag_given_twice_is_pointed_out(cli, arguments, flag):
    assert f"Warning: {flag} " in cli(*arguments.split())[2]


def test_flags_that_add_up_need_no_warning(cli):
    assert "Warning" not in cli("train", "--data", "a", "--data", "b", "--set", "seed=1", "--set", "parser=spacy")[2]


def test_the_version_and_the_shipped_experiments_are_shown(cli):
    assert cli("--version")[:2] == (0, f"absa-ray {version('absa-ray')}\n")
    assert all(word in cli("train", "--help")[1] for word in ("Examples:", "extract-multilingual"))


@pytest.mark.parametrize("example", sorted({one for some in EXAMPLES.values() for one in some}))
def test_an_example_in_the_help_parses(example):
    name, *arguments = example.split()
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params
