"""ATIS: questions about flights.

`corpus.py` registers its two splits. `lexicon.py` finds the entities in a question, and leaves dates, times and prices
to the rules in `quantities.py`.
"""
