"""Where the public corpora are, and their hashes. Imports nothing heavy."""

from dataclasses import dataclass

from semparse_core.data.own_data_config import Split

_PAPER_FILES = "akennardi/Semantic-Parsing/81d24382349321a9df981f630f9aacb79ef54809/Data"
_FUNQL_FILES = "berlino/grammar-prompting/b44075586a4f5e1bc195cc50535a85a5cbcbf322/data/geoquery"
_COGS_FILES = "najoungkim/COGS/165a7b669eade971fa47bf568a2e51925360fed8/data"
_SHAW = (
    "from scratch, in Table 2 of Shaw et al. (2021), who replace entities by markers, as these files do not; "
    "with T5's weights they reach"
)
_BRANCH_ORDER = "tranX with a learned branch order, one checkpoint (README of DeepLearnXMU/CG-RL)"
_PROLOG_LOGS = "mean of ten seeds in the logs of jacobandreas/geca; its forms are Prolog, so a near comparison only"


@dataclass(frozen=True)
class RemoteFile:
    path: str  # OWNER/REPO/COMMIT/PATH
    sha256: str


@dataclass(frozen=True)
class Published:
    accuracy: float
    source: str


@dataclass(frozen=True)
class Corpus:
    description: str
    files: dict[str, RemoteFile]
    best_known: Published | None = None
    anonymised: bool = False
    source: str | None = None  # data sets with the same one are other splits or spellings of the same questions
    language: str = "lambda"
    split: Split = "question"  # how its test part differs from its training part


def _files(folder: str, **hashes: str) -> dict[str, RemoteFile]:
    return {part: RemoteFile(f"{_PAPER_FILES}/{folder}/{part}.txt", sha256) for part, sha256 in hashes.items()}


def _funql_files(folder: str, **hashes: tuple[str, str]) -> dict[str, RemoteFile]:
    return {
        f"{part}.{side}": RemoteFile(f"{_FUNQL_FILES}/{folder}/{part}.{side}", sha256)
        for part, both in hashes.items()
        for side, sha256 in zip(("src", "tgt"), both, strict=True)
    }


CORPORA = {
    "geo": Corpus(
        "GeoQuery, anonymised and stemmed",
        _files(
            "GEO",
            train="132f87089fbb9f15f10d76ab30e1a35a6257c9c6feea31ad9bef187be837718c",
            test="2e81ac5bd1275598b623ad6465180304ef148405323033971af6bb5e6a2d20e6",
        ),
        best_known=Published(0.9035, _BRANCH_ORDER),
        anonymised=True,
        source="GeoQuery",
    ),
    "geo_question_split": Corpus(
        "GeoQuery, raw, split by question",
        _files(
            "GEO_EXP",
            train="f9e7791e251b9df2a44231b182f451a9de9481a9e72c86ab159d7a93f033a2b7",
            dev="55fee086b36c63d65f0fe8c46792d1220cc42521acd203b14aa821cb7fc6738d",
            test="583830f2fb12c55c66720dafda013b83bb8bd2e30a2a4e6e51c085ac7ea04f43",
        ),
        best_known=Published(0.809, f"copying with recombination, {_PROLOG_LOGS}"),
        source="GeoQuery",
    ),
    "geo_query_split": Corpus(
        "GeoQuery, raw, split by form",
        _files(
            "GEO_EXP_QUERY",
            train="b3e6082038c7e8f9628b6b7ec036764259222288936b81b9f62eb5951b54f194",
            dev="b064c5b2c6dea054dbc2f8c46f48ca0d4760aec1728aa0b3a52ff5787d1a049e",
            test="ad7210d54e466db8f1cd6eb529ba7e7c26dcd9f812f3987a677832dd64779ceb",
        ),
        best_known=Published(0.649, f"copying with GECA, {_PROLOG_LOGS}"),
        source="GeoQuery",
        split="query",
    ),
    "atis": Corpus(
        "ATIS, anonymised and stemmed",
        _files(
            "ATIS",
            train="00188b88953543040c211767b08803f284d8eae19748a3de0b038c724fb4664d",
            dev="6c1f718eb09d93b30a516c3e553d6ff8a9fa1c6db3d790e0f5fd75837ae5323c",
            test="4bbd7dc0029d7cb75e2df65aca5358fcf8287473da6e843d7a5f1eec5aa5d9d4",
        ),
        best_known=Published(0.8995, _BRANCH_ORDER),
        anonymised=True,
        source="ATIS",
    ),
    "atis_question_split": Corpus(
        "ATIS, raw, split by question",
        _files(
            "ATIS_EXP",
            train="f08d29a4b7a179159ef0d32e7ba66e72962d858ec0788111965b18c3deb54c71",
            dev="dc9f30c6a6b3e74c8f6d9b9622e20683e5905097a72dc87cc1e47374e906bab0",
            test="bc3ebad917cf561854815fa71cce8df922563a0dce4c02aa64d2a73348f8c8cc",
        ),
        best_known=Published(0.791, "coarse2fine, in Table 5 of the paper"),
        source="ATIS",
    ),
    "geo_funql_standard": Corpus(
        "GeoQuery in FunQL, split by question, from Shaw et al. (2021)",
        _funql_files(
            "iid_split",
            train=(
                "862f23cb05e870f2919a0fc0857ee3e4c9bea5192bce1f8004014c8fde31688a",
                "de0705f9c082017d549a22c6ce987e56d3f8dc72ef01f8cc0de647b90392bbf7",
            ),
            dev=(
                "dc848e51b52296f12657473bc798d2180201b1baf87415429d00b2192ab1960e",
                "fbbb7f648f256847a92f33f018729947ab1c9d4b68589e487423333b63d819a2",
            ),
            test=(
                "c72531f8bccbc3f3d9c79abacc27a011fae81b5e8b8f271f3fba72d15478be1b",
                "1eea7c3cd71e0badde4be3859c30cea9713c5dc3cc598944b63f7dd3055bdf9e",
            ),
        ),
        best_known=Published(0.775, f"{_SHAW} 92.9"),
        source="GeoQuery",
        language="funql",
        split="question",
    ),
    "geo_funql_template": Corpus(
        "GeoQuery in FunQL, split by the form's template, from Shaw et al. (2021)",
        _funql_files(
            "template_split",
            train=(
                "dfb6f67d0aaa8e5e56d7f2786de1d20ff55150d4aeb0d64e0a8fb546303240ca",
                "43e000e3f1b88434042ac7d6097be443ed022ed9560abd145b5a68b78c007fdd",
            ),
            test=(
                "f082a61d2ec0ae8ebd93ca26df431a958a1f20f3225388487f0eba74563bc3c4",
                "8e032fd006efc20caf285384515b9b27c5e3cece697ba522a28f91cfe5f47737",
            ),
        ),
        best_known=Published(0.706, f"{_SHAW} 88.8"),
        source="GeoQuery",
        language="funql",
        split="query",
    ),
    "geo_funql_tmcd": Corpus(
        "GeoQuery in FunQL, split so that compounds differ most (TMCD), from Shaw et al. (2021)",
        _funql_files(
            "tmcd_split",
            train=(
                "e804bff7cc3ac2aba1105f3c16fd0d9e5b65d753f501a2a694c7f0a1d538da5c",
                "b973455f9c4b15e6f3d52c2f710bb5ea9e2c74de720ac2b2374123632a762470",
            ),
            test=(
                "0331f303b5f3dc51cea58ca2c787c80fa449ead7075c20e670955f38f809869c",
                "930dde249a2d94a0dc78349c71a47e3004e483866a4b27a0964eb3a8404a21f5",
            ),
        ),
        best_known=Published(0.411, f"{_SHAW} 56.6"),
        source="GeoQuery",
        language="funql",
        split="compound",
    ),
    "geo_funql_length": Corpus(
        "GeoQuery in FunQL, with the longest forms in test, from Shaw et al. (2021)",
        _funql_files(
            "length_split",
            train=(
                "b589cc46f8085e2e367071c8ffdf04a4141dc8943555e82e055bbae4d05690e8",
                "3bf8f4d3e8f7b06d9b1fbb671ebfe8d0b8f0b73c4340a62693740085553d377c",
            ),
            test=(
                "b5167442cc4e0a4e207ce03c6ba9573fe8d0021bc571085fbc69bb932b010d2b",
                "c5af60914b45696d07ff4ebd2bf7f11d4366ade3b873c6f36f3900a4093e7f26",
            ),
        ),
        best_known=Published(0.374, f"{_SHAW} 52.2"),
        source="GeoQuery",
        language="funql",
        split="length",
    ),
    # Its own dev part is like train, and so says nothing of the generalisation set. One is held out by length instead.
    "cogs": Corpus(
        "COGS (Kim and Linzen, 2020), whose first test set has 21 cases that training lacks",
        {
            "train": RemoteFile(
                f"{_COGS_FILES}/train.tsv", "220b3804b562c0156ee986eff1bdd15c27e52142549362a64f57baf86e304c78"
            ),
            "test.generalisation": RemoteFile(
                f"{_COGS_FILES}/gen.tsv", "d013d9eee0bafc153f8decc85f42814ac97260f84964d980e1e2b84577b82361"
            ),
            "test.in_distribution": RemoteFile(
                f"{_COGS_FILES}/test.tsv", "68f8e51e9f6d9cd22d64efe68dd21d7ea5ba327e9a2359481030161aea757035"
            ),
        },
        best_known=Published(
            0.981, "a tagger from scratch (Petit et al. 2023); by recombination alone, SpanSub has 92.3"
        ),
        language="cogs",
        split="length",
    ),
    "demo": Corpus("Synthetic geography questions from a seeded grammar", {}),
}


def built_in(name: str, language: str) -> Corpus | None:
    """None for a user's own data set, which may have the name of any but the paper's and `demo`."""
    return CORPORA[name] if name in CORPORA and CORPORA[name].language in (language, "lambda") else None
