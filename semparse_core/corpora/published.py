"""Test accuracy in percent, as Tables 4 and 5 of Ferraro and Suominen (2020) give it."""

TABLE_4 = ("atis", "geo")
TABLE_5 = ("atis_question_split", "geo_question_split", "geo_query_split")

# By `ModelConfig.system`: the name in the paper, and a figure for each data set of the two tables that it ran on.
_ROWS: dict[str, tuple[str, tuple[float, ...]]] = {
    "zc07": ("ZC07", (84.6, 86.07)),
    "tisp": ("TISP", (84.2, 88.9)),
    "seq2seq": ("Seq2Seq + attention", (84.15, 84.6, 72.02, 67.39, 41.94)),
    "seq2tree": ("Seq2Tree + attention", (86.9, 87.1)),
    "asn": ("ASN", (85.3, 85.7)),
    "asn_attention": ("ASN + supervised attention", (85.9, 87.1)),
    "coarse_to_fine": ("coarse2fine", (87.7, 88.2, 79.1, 72.4, 52.69)),
    "bi_gru": ("Bi-GRU", (85.93, 86.42, 73.41, 72.4, 56.45)),
    "transformer": ("Transformer", (87.95, 86.78, 75.99, 75.27, 63.98)),
}
SYSTEM_NAMES = {system: name for system, (name, _) in _ROWS.items()}


def published_accuracy(system: str, dataset: str) -> float | None:
    """As a fraction."""
    figures = dict(zip(TABLE_4 + TABLE_5, _ROWS[system][1], strict=False))
    return round(figures[dataset] / 100, 4) if dataset in figures else None
