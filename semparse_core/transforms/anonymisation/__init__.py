"""Finds a lexicon's entities in a question, and replaces them with typed markers.

Start with `anonymiser.py`. `lexicon.py` matches phrases, `lexicon_files.py` reads a user's lexicon, and
`conventions.py` holds what differs between one kind of data and another.
"""

from semparse_core.transforms.anonymisation.anonymiser import Anonymised, Anonymiser, lexicon_anonymiser

__all__ = ["Anonymised", "Anonymiser", "lexicon_anonymiser"]
