from importlib import import_module

import pytest

from semparse_core.base.errors import InputError
from semparse_core.transforms.anonymisation import lexicon_anonymiser
from semparse_core.transforms.anonymisation.lexicon import Entry
from semparse_core.transforms.anonymisation.lexicon_files import read_lexicon
from tests.support.markers import as_trained_on

EXPECTED = [Entry("Port Éllen", "port_ellen", "town"), Entry("silver", "silver", "salmon_river")]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "names.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        "phrase,constant,type\nPort Éllen,port_ellen,town\nsilver,silver,salmon_river\n",
        "Port Éllen\tport_ellen\ttown\nsilver\tsilver\tsalmon river",
        "Port Éllen\tport_ellen\ttown\ta note\nsilver\tsilver\tsalmon river\t\n",
        "\ufeffPort E\u0301llen; port_ellen; Town;\r\n;;;\r\n\r\nsilver;silver;Salmon-River;\r\n",
        'Names,,\n\n TYPE ,Note,Phrase,Constant\ntown,"a, b",Port  Éllen,port_ellen\nsalmon river,,silver,silver',
        "# names\nPort Éllen :- NP : port_ellen:town \n\nsilver:- NP :silver:salmon_river\n",
        '[{"phrase": "Port Éllen", "constant": "port_ellen", "type": "town"},\n'
        ' {"value": "silver", "type": "salmon river", "abbreviation": "sv"}]',
    ],
)
def test_a_lexicon_reads_the_same_however_it_is_saved(saved, content):
    assert read_lexicon(saved(content)) == EXPECTED


def test_without_a_constant_column_the_phrase_is_the_constant(saved):
    anonymiser = lexicon_anonymiser(saved("phrase,type\nPort Ellen,zone 1\n"), stem=True)
    example = as_trained_on(anonymiser, "Ferries to port ellen", "to('Port Ellen')")
    assert example == ("ferri to zone_1_0", "to('zone_1_0')")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ": there are no entries"),
        ("phrase,constant,type\n", ": there are no entries"),
        ("a,b,town\nc,,town\n", ", line 2: the constant is missing"),
        ("a,b,town\n?,c,town\n", ", line 2: the phrase is missing"),
        ("a,b,town\nc,d\n", ", line 2: the type is missing"),
        ("a,b,town\nc, d,e,town\n", ", line 2: 4 cells where 3"),
        ("arden,town\n", ", line 1: of two columns, the second may be"),
        ("a,town,a1\nb,town,b1\nc,river,c1\n", ", line 1: the third column varies too much"),
        ("My names\na,b,town\n", ", line 1: the row has no type"),
        ("name,id,kind\na,b,town\n", ", line 1: this looks like a header"),
        ("phrase,value,type\na,b,town\n", ", line 1: 0 columns are called `constant`"),
        ("a,b;c,d;town\n", ", line 1: the columns may be divided by a comma or a semicolon"),
        ("a :- NP : a:town\nb : b:town\n", ", line 2: 'b : b:town' is not"),
        ('[{"value": "a"}, {"value": "b", "type": "town"}]', ", entry 1: the value or the type is missing"),
        ('[\n{"value": "a",]', ", line 2: not valid JSON"),
        (b"a,b,town\n\xe9,c,town\n", ", line 2: the text is not UTF-8"),
    ],
)
def test_a_faulty_lexicon_is_refused_with_its_place_and_cause(saved, content, message):
    path = saved(content)
    with pytest.raises(InputError) as raised:
        read_lexicon(path)
    assert str(raised.value).startswith(f"{path}{message}")


def test_of_two_meanings_the_first_is_used_with_a_warning(saved, caplog):
    anonymiser = lexicon_anonymiser(saved("arden,a1,town\nArden,a2,river\n"), stem=False)
    assert anonymiser.anonymise("arden").entities == {"town0": "a1"}
    assert "line 2: 'Arden' has another meaning at line 1" in caplog.text


@pytest.mark.parametrize(("name", "entries"), [("geo", 705), ("atis", 981)])
def test_the_public_lexicons_are_read_whole(mirror, name, entries):
    file = import_module(f"semparse_core.corpora.{name}.lexicon").LEXICON_FILE
    assert len(read_lexicon(mirror / file.path)) == entries
