"""Registers COGS."""

from collections.abc import Mapping

from semparse_core.corpora.catalogue import Corpus, Parts, Published, RemoteFile, register_corpus
from semparse_core.corpora.cogs.language import COGS
from semparse_core.data.examples import Example

_FILES = "najoungkim/COGS/165a7b669eade971fa47bf568a2e51925360fed8/data"


def _read(contents: Mapping[str, bytes]) -> Parts:
    """Read lines of question, form and case. In a test part, the case becomes the example's slice."""
    parts = {}
    for part, content in contents.items():
        rows = [line.split("\t") for line in content.decode().splitlines()]
        is_test = part.startswith("test")
        parts[part] = [Example(question, form, slice=case if is_test else None) for question, form, case in rows]
    return parts


register_corpus(
    Corpus(
        name="cogs",
        description="COGS (Kim and Linzen, 2020), whose first test set has 21 cases that training lacks",
        files={
            "train": RemoteFile(
                f"{_FILES}/train.tsv", "220b3804b562c0156ee986eff1bdd15c27e52142549362a64f57baf86e304c78"
            ),
            "test.generalisation": RemoteFile(
                f"{_FILES}/gen.tsv", "d013d9eee0bafc153f8decc85f42814ac97260f84964d980e1e2b84577b82361"
            ),
            "test.in_distribution": RemoteFile(
                f"{_FILES}/test.tsv", "68f8e51e9f6d9cd22d64efe68dd21d7ea5ba327e9a2359481030161aea757035"
            ),
        },
        read=_read,
        language=COGS,
        # Its official dev part is like train, and so says nothing of the generalisation set. One is held out by length.
        split="length",
        best_known=Published(
            0.981, "a tagger from scratch (Petit et al. 2023); by recombination alone, SpanSub has 92.3"
        ),
    )
)
