"""A small synthetic corpus, which needs no download. `corpus.py` generates and registers it."""
