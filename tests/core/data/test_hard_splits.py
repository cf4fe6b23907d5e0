import json
import random

import pytest

from semparse_core.base.errors import InputError
from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import Dataset, forms, from_pairs
from semparse_core.data.own_data import load_own_data
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.splits import search_data, split_examples
from semparse_core.data.splits.hard import compounds
from semparse_core.logic.languages import LANGUAGES
from tests.support.composing import command_examples, film_examples

FILMS = from_pairs(film_examples(300))


def assert_harder(held, rest, split, language):
    rules = LANGUAGES[language]
    if split == "length":
        assert min(len(rules.tokens(one.form)) for one in held) >= max(len(rules.tokens(one.form)) for one in rest)
    else:
        known = {compound for form in forms(rest) for compound in compounds(form, rules)}
        assert not any(known.issuperset(compounds(form, rules)) for form in forms(held))
        symbols = {token for form in forms(rest) for token in rules.tokens(form)}
        assert all(token in symbols or rules.literal(token) for form in forms(held) for token in rules.tokens(form))


@pytest.mark.parametrize("split", ["length", "compound"])
@pytest.mark.parametrize("seed", range(3))
def test_test_is_harder_than_the_rest_and_dev_than_train_in_any_order_of_rows(split, seed):
    dataset = split_examples(FILMS, split, seed, "funql")
    assert 54 <= len(dataset.test) <= 60 and 25 <= len(dataset.dev) <= 30
    assert sorted(forms(dataset.train + dataset.dev + dataset.test)) == sorted(forms(FILMS))
    assert_harder(dataset.test, dataset.train + dataset.dev, split, "funql")
    assert_harder(dataset.dev, dataset.train, split, "funql")
    again = split_examples(random.Random(seed).sample(FILMS, len(FILMS)), split, seed, "funql")
    assert (set(again.test), set(again.dev)) == (set(dataset.test), set(dataset.dev))


@pytest.mark.parametrize("split", ["length", "compound"])
@pytest.mark.parametrize(("examples", "language"), [(FILMS, "funql"), (from_pairs(command_examples()[0]), "tokens")])
def test_dev_is_carved_out_of_any_training_part_by_its_rule(split, examples, language):
    data = search_data(Dataset(examples, [], [], language=language, split=split), 0.2, 0)
    assert len(data.dev) > 0.1 * len(examples) and data.final_train == examples
    assert_harder(data.dev, data.train, split, language)


def test_forms_that_are_all_alike_are_refused_a_compound_split():
    with pytest.raises(InputError, match="too alike for a compound split"):
        split_examples(from_pairs((f"question {number}", "f(a)") for number in range(20)), "compound", 0, "funql")


def test_the_benchmarks_have_their_sizes_and_rules(mirror, tmp_path):
    found = {name: load_corpus(f"geo_funql_{name}", tmp_path) for name in ("standard", "template", "tmcd", "length")}
    assert {name: (len(one.train), len(one.dev), len(one.test), one.split) for name, one in found.items()} == {
        "standard": (560, 60, 280, "question"),
        "template": (441, 0, 439, "query"),
        "tmcd": (440, 0, 440, "compound"),
        "length": (440, 0, 440, "length"),
    }


@pytest.fixture
def listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all.csv").write_text("key,question,logical_form\n" + "".join(f"k{n},q{n},f({n})\n" for n in range(5)))

    def load(files, **entry):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode())
        dataset = load_own_data(OwnData(name="own", file="all.csv", **entry))
        return [[one.question for one in part] for part in dataset.parts().values()], dataset.split

    return load


def test_lists_of_ids_divide_a_file_however_they_were_saved(listed):
    expected = [["q3", "q0"], [], ["q1"]]
    one_file = {"ids.json": json.dumps({"trainIdxs": [3, 0], "devIdxs": [], "TEST": ["1"]})}
    assert listed(one_file, ids="ids.json", split="length") == (expected, "length")
    for train in (
        "k3\nk0",
        "A title\n\nid;note\nk3;long\nk0;",
        '\ufeffID\r\n"k3",\r\n\r\n k0 \r\nk0\r\n',
        '["k3", "k0"]',
    ):
        files = {"a.txt": train, "b.txt": "k1\n"}
        assert listed(files, ids={"train": "a.txt", "test": "b.txt"}, id_column="Key") == (expected, "question")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"train": [0, 5]}', r"ids.json, item 2 of train: no example has the id '5'.* 0 to 4"),
        ('{"train": [0], "test": [0]}', "is in train too"),
        ('{"test": [0]}', "no list called `train`"),
        ('{"train": []}', "lists no training example"),
        ("0\n1", "line 2: it is not JSON"),
    ],
)
def test_bad_lists_are_refused_with_their_place(listed, content, said):
    with pytest.raises(InputError, match=said):
        listed({"ids.json": content}, ids="ids.json")
