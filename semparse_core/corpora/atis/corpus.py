"""Registers the paper's two versions of ATIS."""

from semparse_core.corpora.atis.lexicon import anonymiser, raw_anonymiser
from semparse_core.corpora.catalogue import Corpus, Published, register_corpus
from semparse_core.corpora.paper_data import BRANCH_ORDER_SYSTEM, paper_files, read_paper_files, rows_with_bad_brackets

SOURCE = "ATIS"
_ASN_SETTINGS = {"model.dropout": 0.3, "training.learning_rate": 0.001}
_PAPER_SETTINGS: dict[str, dict[str, float]] = {
    "seq2seq": {"model.hidden": 200, "model.embedding": 200, "model.dropout": 0.4, "training.max_epochs": 80},
    "seq2tree": {"model.dropout": 0.3, "training.learning_rate": 0.007, "training.max_epochs": 130},
    "asn": _ASN_SETTINGS,
    "asn_attention": _ASN_SETTINGS,
    "coarse_to_fine": {"model.hidden": 250, "model.embedding": 200},
    "transformer": {"model.heads": 16},
}

register_corpus(
    Corpus(
        name="atis",
        description="ATIS, anonymised and stemmed",
        source=SOURCE,
        files=paper_files(
            "ATIS",
            train="00188b88953543040c211767b08803f284d8eae19748a3de0b038c724fb4664d",
            dev="6c1f718eb09d93b30a516c3e553d6ff8a9fa1c6db3d790e0f5fd75837ae5323c",
            test="4bbd7dc0029d7cb75e2df65aca5358fcf8287473da6e843d7a5f1eec5aa5d9d4",
        ),
        read=read_paper_files,
        repaired_rows=rows_with_bad_brackets,
        anonymised=True,
        lexicon=anonymiser,
        best_known=Published(0.8995, BRANCH_ORDER_SYSTEM),
        paper_accuracies={
            "zc07": 84.6,
            "tisp": 84.2,
            "seq2seq": 84.15,
            "seq2tree": 86.9,
            "asn": 85.3,
            "asn_attention": 85.9,
            "coarse_to_fine": 87.7,
            "bi_gru": 85.93,
            "transformer": 87.95,
        },
        paper_settings=_PAPER_SETTINGS,
    )
)

register_corpus(
    Corpus(
        name="atis_question_split",
        description="ATIS, raw, split by question",
        source=SOURCE,
        files=paper_files(
            "ATIS_EXP",
            train="f08d29a4b7a179159ef0d32e7ba66e72962d858ec0788111965b18c3deb54c71",
            dev="dc9f30c6a6b3e74c8f6d9b9622e20683e5905097a72dc87cc1e47374e906bab0",
            test="bc3ebad917cf561854815fa71cce8df922563a0dce4c02aa64d2a73348f8c8cc",
        ),
        read=read_paper_files,
        repaired_rows=rows_with_bad_brackets,
        lexicon=raw_anonymiser,
        best_known=Published(0.791, "coarse2fine, in Table 5 of the paper"),
        paper_accuracies={"seq2seq": 72.02, "coarse_to_fine": 79.1, "bi_gru": 73.41, "transformer": 75.99},
        paper_settings=_PAPER_SETTINGS,
    )
)
