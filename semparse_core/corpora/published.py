"""The tables of Ferraro and Suominen (2020), the paper that this project reproduces.

The figures themselves are in each corpus's record.
"""

from semparse_core.corpora.catalogue import find_corpus

# The tables' columns.
TABLE_4 = ("atis", "geo")
TABLE_5 = ("atis_question_split", "geo_question_split", "geo_query_split")

# Their rows: the paper's name for each `ModelConfig.system`.
SYSTEM_NAMES = {
    "zc07": "ZC07",
    "tisp": "TISP",
    "seq2seq": "Seq2Seq + attention",
    "seq2tree": "Seq2Tree + attention",
    "asn": "ASN",
    "asn_attention": "ASN + supervised attention",
    "coarse_to_fine": "coarse2fine",
    "bi_gru": "Bi-GRU",
    "transformer": "Transformer",
}


def published_accuracy(system: str, dataset: str) -> float | None:
    """Return the paper's test accuracy of a system on a data set, as a fraction, if it gives one."""
    corpus = find_corpus(dataset)
    if corpus is None or system not in corpus.paper_accuracies:
        return None
    return round(corpus.paper_accuracies[system] / 100, 4)
