"""Registers GeoQuery: the paper's three versions in lambda calculus, and four FunQL splits by Shaw et al. (2021)."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from semparse_core.corpora.catalogue import Corpus, Parts, Published, RemoteFile, register_corpus
from semparse_core.corpora.download import fetch
from semparse_core.corpora.geo.lexicon import anonymiser, funql_anonymiser, raw_anonymiser
from semparse_core.corpora.paper_data import (
    BRANCH_ORDER_SYSTEM,
    UNIMER,
    paper_files,
    read_paper_files,
    rows_with_bad_brackets,
)
from semparse_core.data.examples import Dataset, Example

SOURCE = "GeoQuery"
GEOBASE = RemoteFile(
    f"{UNIMER}/executions/geo/prolog/geobase.pl",
    "cfe1d62b6254ac8cae79a4c206c7e41b19e94852351caa0a17f5f335acf7086d",
)
_RAW_QUESTIONS = {
    "train": RemoteFile(
        f"{UNIMER}/data/geo/geo_lambda_calculus_train.tsv",
        "77643b53ab83368a8c9d6aee9457947af9ca8ff4115cdc62b24f47026a5cdbe5",
    ),
    "test": RemoteFile(
        f"{UNIMER}/data/geo/geo_lambda_calculus_test.tsv",
        "929bfeae45f099e7bbf339e11b5d49c8c2aa3fb22ca3ffa98c8aa7265d0ba5f4",
    ),
}
_FUNQL_FILES = "berlino/grammar-prompting/b44075586a4f5e1bc195cc50535a85a5cbcbf322/data/geoquery"
_PROLOG_LOGS = "mean of ten seeds in the logs of jacobandreas/geca; its forms are Prolog, so a near comparison only"
_SHAW = (
    "from scratch, in Table 2 of Shaw et al. (2021), who replace entities by markers, as these files do not; "
    "with T5's weights they reach"
)


def _add_entities(dataset: Dataset, cache: Path) -> Dataset:
    """Add what each marker stands for, which is found by anonymising the raw questions again.

    An example that no raw question matches gets no entities.
    """
    anonymise = anonymiser(cache).anonymise

    def with_entities(examples: list[Example], raw_questions: RemoteFile) -> list[Example]:
        # Questions that differ only in their entities are anonymised alike, and are matched in order.
        unused = defaultdict(list)
        for line in fetch(raw_questions, cache).read_text().splitlines():
            anonymised = anonymise(line.partition("\t")[0])
            unused[anonymised.question].append(anonymised.entities)
        return [
            replace(example, entities=unused[example.question].pop(0) if unused[example.question] else {})
            for example in examples
        ]

    train = with_entities(dataset.train, _RAW_QUESTIONS["train"])
    test = with_entities(dataset.test, _RAW_QUESTIONS["test"])
    return replace(dataset, train=train, test=test)


def _funql_files(folder: str, hashes: Mapping[str, str]) -> dict[str, RemoteFile]:
    return {name: RemoteFile(f"{_FUNQL_FILES}/{folder}/{name}", sha256) for name, sha256 in hashes.items()}


def _read_funql_files(contents: Mapping[str, bytes]) -> Parts:
    """Pair the lines of each PART.src, which has the questions, with those of PART.tgt."""
    parts = {}
    for part in ("train", "dev", "test"):
        if f"{part}.src" in contents:
            questions = contents[f"{part}.src"].decode().splitlines()
            forms = contents[f"{part}.tgt"].decode().splitlines()
            parts[part] = [
                Example(question.strip(), form.strip()) for question, form in zip(questions, forms, strict=True)
            ]
    return parts


register_corpus(
    Corpus(
        name="geo",
        description="GeoQuery, anonymised and stemmed",
        source=SOURCE,
        files=paper_files(
            "GEO",
            train="132f87089fbb9f15f10d76ab30e1a35a6257c9c6feea31ad9bef187be837718c",
            test="2e81ac5bd1275598b623ad6465180304ef148405323033971af6bb5e6a2d20e6",
        ),
        read=read_paper_files,
        repaired_rows=rows_with_bad_brackets,
        anonymised=True,
        lexicon=anonymiser,
        database=GEOBASE,
        add_entities=_add_entities,
        best_known=Published(0.9035, BRANCH_ORDER_SYSTEM),
        paper_accuracies={
            "zc07": 86.07,
            "tisp": 88.9,
            "seq2seq": 84.6,
            "seq2tree": 87.1,
            "asn": 85.7,
            "asn_attention": 87.1,
            "coarse_to_fine": 88.2,
            "bi_gru": 86.42,
            "transformer": 86.78,
        },
    )
)

register_corpus(
    Corpus(
        name="geo_question_split",
        description="GeoQuery, raw, split by question",
        source=SOURCE,
        files=paper_files(
            "GEO_EXP",
            train="f9e7791e251b9df2a44231b182f451a9de9481a9e72c86ab159d7a93f033a2b7",
            dev="55fee086b36c63d65f0fe8c46792d1220cc42521acd203b14aa821cb7fc6738d",
            test="583830f2fb12c55c66720dafda013b83bb8bd2e30a2a4e6e51c085ac7ea04f43",
        ),
        read=read_paper_files,
        repaired_rows=rows_with_bad_brackets,
        lexicon=raw_anonymiser,
        database=GEOBASE,
        best_known=Published(0.809, f"copying with recombination, {_PROLOG_LOGS}"),
        paper_accuracies={"seq2seq": 67.39, "coarse_to_fine": 72.4, "bi_gru": 72.4, "transformer": 75.27},
    )
)

register_corpus(
    Corpus(
        name="geo_query_split",
        description="GeoQuery, raw, split by form",
        source=SOURCE,
        files=paper_files(
            "GEO_EXP_QUERY",
            train="b3e6082038c7e8f9628b6b7ec036764259222288936b81b9f62eb5951b54f194",
            dev="b064c5b2c6dea054dbc2f8c46f48ca0d4760aec1728aa0b3a52ff5787d1a049e",
            test="ad7210d54e466db8f1cd6eb529ba7e7c26dcd9f812f3987a677832dd64779ceb",
        ),
        read=read_paper_files,
        repaired_rows=rows_with_bad_brackets,
        split="query",
        lexicon=raw_anonymiser,
        database=GEOBASE,
        best_known=Published(0.649, f"copying with GECA, {_PROLOG_LOGS}"),
        paper_accuracies={"seq2seq": 41.94, "coarse_to_fine": 52.69, "bi_gru": 56.45, "transformer": 63.98},
    )
)

register_corpus(
    Corpus(
        name="geo_funql_standard",
        description="GeoQuery in FunQL, split by question, from Shaw et al. (2021)",
        source=SOURCE,
        files=_funql_files(
            "iid_split",
            {
                "train.src": "862f23cb05e870f2919a0fc0857ee3e4c9bea5192bce1f8004014c8fde31688a",
                "train.tgt": "de0705f9c082017d549a22c6ce987e56d3f8dc72ef01f8cc0de647b90392bbf7",
                "dev.src": "dc848e51b52296f12657473bc798d2180201b1baf87415429d00b2192ab1960e",
                "dev.tgt": "fbbb7f648f256847a92f33f018729947ab1c9d4b68589e487423333b63d819a2",
                "test.src": "c72531f8bccbc3f3d9c79abacc27a011fae81b5e8b8f271f3fba72d15478be1b",
                "test.tgt": "1eea7c3cd71e0badde4be3859c30cea9713c5dc3cc598944b63f7dd3055bdf9e",
            },
        ),
        read=_read_funql_files,
        language="funql",
        lexicon=funql_anonymiser,
        split="question",
        best_known=Published(0.775, f"{_SHAW} 92.9"),
    )
)

register_corpus(
    Corpus(
        name="geo_funql_template",
        description="GeoQuery in FunQL, split by the form's template, from Shaw et al. (2021)",
        source=SOURCE,
        files=_funql_files(
            "template_split",
            {
                "train.src": "dfb6f67d0aaa8e5e56d7f2786de1d20ff55150d4aeb0d64e0a8fb546303240ca",
                "train.tgt": "43e000e3f1b88434042ac7d6097be443ed022ed9560abd145b5a68b78c007fdd",
                "test.src": "f082a61d2ec0ae8ebd93ca26df431a958a1f20f3225388487f0eba74563bc3c4",
                "test.tgt": "8e032fd006efc20caf285384515b9b27c5e3cece697ba522a28f91cfe5f47737",
            },
        ),
        read=_read_funql_files,
        language="funql",
        lexicon=funql_anonymiser,
        split="query",
        best_known=Published(0.706, f"{_SHAW} 88.8"),
    )
)

register_corpus(
    Corpus(
        name="geo_funql_tmcd",
        description="GeoQuery in FunQL, split so that compounds differ most (TMCD), from Shaw et al. (2021)",
        source=SOURCE,
        files=_funql_files(
            "tmcd_split",
            {
                "train.src": "e804bff7cc3ac2aba1105f3c16fd0d9e5b65d753f501a2a694c7f0a1d538da5c",
                "train.tgt": "b973455f9c4b15e6f3d52c2f710bb5ea9e2c74de720ac2b2374123632a762470",
                "test.src": "0331f303b5f3dc51cea58ca2c787c80fa449ead7075c20e670955f38f809869c",
                "test.tgt": "930dde249a2d94a0dc78349c71a47e3004e483866a4b27a0964eb3a8404a21f5",
            },
        ),
        read=_read_funql_files,
        language="funql",
        lexicon=funql_anonymiser,
        split="compound",
        best_known=Published(0.411, f"{_SHAW} 56.6"),
    )
)

register_corpus(
    Corpus(
        name="geo_funql_length",
        description="GeoQuery in FunQL, with the longest forms in test, from Shaw et al. (2021)",
        source=SOURCE,
        files=_funql_files(
            "length_split",
            {
                "train.src": "b589cc46f8085e2e367071c8ffdf04a4141dc8943555e82e055bbae4d05690e8",
                "train.tgt": "3bf8f4d3e8f7b06d9b1fbb671ebfe8d0b8f0b73c4340a62693740085553d377c",
                "test.src": "b5167442cc4e0a4e207ce03c6ba9573fe8d0021bc571085fbc69bb932b010d2b",
                "test.tgt": "c5af60914b45696d07ff4ebd2bf7f11d4366ade3b873c6f36f3900a4093e7f26",
            },
        ),
        read=_read_funql_files,
        language="funql",
        lexicon=funql_anonymiser,
        split="length",
        best_known=Published(0.374, f"{_SHAW} 52.2"),
    )
)
