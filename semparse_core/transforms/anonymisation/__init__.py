"""Replaces the entities of a question with typed markers, and puts them back into its form."""

from semparse_core.transforms.anonymisation.anonymiser import Anonymised, Anonymiser
from semparse_core.transforms.anonymisation.sources import corpus_anonymiser, lexicon_anonymiser, raw_corpus_anonymiser

__all__ = ["Anonymised", "Anonymiser", "corpus_anonymiser", "lexicon_anonymiser", "raw_corpus_anonymiser"]
