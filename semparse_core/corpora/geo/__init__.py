"""GeoQuery (Zelle and Mooney 1996): questions about the geography of the United States.

`corpus.py` registers its seven splits, and `lexicon.py` finds the entities in a question. `executor.py` runs a form,
which `terms.py` has normalised, on the facts that `geobase.py` reads.
"""
