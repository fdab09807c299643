import json

import pytest

from absa_ray.data.records import ROOT, Sentence
from absa_ray.errors import UserError
from absa_ray.text.parsers import DEFAULT_PARSER, choose_parser, load_parser, with_trees
from tests.tiny import sample, windows_of


def words(sentence):
    return [sentence.text[start:end] for start, end in sentence.tree.spans]


def test_odd_spacing_changes_offsets_but_not_the_tree():
    plain, odd = with_trees(
        [Sentence("Great food, slow service.", ()), Sentence(" Great\u00a0 food,\nslow service.", ())], DEFAULT_PARSER
    )
    assert words(plain) == words(odd) == ["Great", "food", ",", "slow", "service", "."]
    assert (plain.tree.heads, plain.tree.relations) == (odd.tree.heads, odd.tree.relations)


def test_each_distinct_text_is_parsed_once(monkeypatch):
    parser, parsed = load_parser(DEFAULT_PARSER), []
    real = parser.parse
    monkeypatch.setattr(parser, "parse", lambda texts: parsed.extend(texts) or real(texts))
    sentences = [Sentence("A text for the cache.", ())] * 2
    assert with_trees(sentences, DEFAULT_PARSER, cached=True) == with_trees(sentences, DEFAULT_PARSER, cached=True)
    assert parsed == ["A text for the cache."]


def test_supplied_trees_choose_the_parser_unless_one_is_named():
    assert choose_parser("auto", sample()) == DEFAULT_PARSER
    assert choose_parser("stanza", sample()) == "stanza:en"


@pytest.mark.parametrize("name", ["spacy:xx_absent", "stanza:fr"])
def test_a_missing_model_names_the_command(name, tmp_path, monkeypatch):
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path))
    with pytest.raises(UserError, match=f"absa-ray parser install {name}"):
        load_parser(name)


def train_tiny_stanza(folder):
    from stanza.models import parser, tagger, tokenizer

    trees = [window for window in windows_of(sample()) if window.heads.count(ROOT) == 1][:120]
    conllu, text, labels = "", [], []
    for tree in trees:
        spelled, spans = tree.text_and_spans()
        marks = ["0"] * len(spelled)
        conllu += f"# text = {spelled}\n"
        for at, (word, head, relation) in enumerate(zip(tree.words, tree.heads, tree.relations)):
            conllu += f"{at + 1}\t{word}\t{word}\tNOUN\tNN\t_\t{head + 1}\t{relation.lower()}\t_\t_\n"
            marks[spans[at][1] - 1] = "1"
        conllu += "\n"
        text.append(spelled)
        labels.append("".join(marks[:-1]) + "2")
    files = {
        "a.conllu": conllu,
        "a.txt": "\n\n".join(text) + "\n\n",
        "a.toklabels": "\n\n".join(labels) + "\n\n",
        "mwt.json": "[]",
    }
    for name, content in files.items():
        (folder / name).write_text(content)

    def run(module, kind, arguments):
        saving = f"--lang en --shorthand en_tiny --save_dir {folder}/en/{kind} --save_name tiny.pt --cpu"
        module.main(f"{arguments} {saving}".split())

    data = f"--txt_file {folder}/a.txt --label_file {folder}/a.toklabels --mwt_json_file {folder}/mwt.json"
    data += f" --dev_txt_file {folder}/a.txt --dev_label_file {folder}/a.toklabels --dev_conll_gold {folder}/a.conllu"
    run(tokenizer, "tokenize", f"{data} --steps 60 --eval_steps 60 --lr0 0.02 --hidden_dim 16 --max_seqlen 100")
    small = f"--train_file {folder}/a.conllu --eval_file {folder}/a.conllu --no_pretrain --no_char --hidden_dim 16"
    small += " --num_layers 1 --batch_size 200 --optim adam --lr 0.01 --max_steps 4 --eval_interval 4"
    run(tagger, "pos", small)
    run(parser, "depparse", small + " --no_second_optim --deep_biaff_hidden_dim 16")
    models = {kind: {"tiny": {}} for kind in ("tokenize", "pos", "depparse")}
    default = dict.fromkeys(models, "tiny") | {"lemma": "identity"}
    resources = {"en": {"lang_name": "English", **models, "lemma": {"identity": {}}, "packages": {"default": default}}}
    (folder / "resources.json").write_text(json.dumps(resources))


def test_real_stanza_gives_trees_in_the_users_offsets(tmp_path, monkeypatch):
    train_tiny_stanza(tmp_path)
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path))
    # Stanza's own choice, which must be overridden.
    monkeypatch.setattr("stanza.pipeline.core.default_device", lambda: "cuda")
    texts = ["  The soup was\u00a0cold.  The staff were kind.", "Great food, slow service."]
    for sentence in with_trees([Sentence(text, ()) for text in texts], "stanza:en"):
        heads = sentence.tree.heads
        assert len(heads) > 3 and "".join("".join(words(sentence)).split()) == "".join(sentence.text.split())
        for word in range(len(heads)):
            for _ in heads:
                word = ROOT if word == ROOT else heads[word]
            assert word == ROOT


@pytest.mark.parametrize("status", [0, 1])
def test_a_model_that_conda_lacks_is_asked_of_spacy_and_both_failures_give_their_reason(
    cli, tmp_path, monkeypatch, status
):
    programs = {
        "conda": "echo 'PackagesNotFoundError: no such package'; exit 1",
        "python": f'echo "refused $*" >&2; exit {status}',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    ended, _, error = cli("parser", "install", "spacy:xx_absent")
    assert ended == 2 * status
    assert not status or ("PackagesNotFoundError" in error and "refused -m spacy download xx_absent" in error)
