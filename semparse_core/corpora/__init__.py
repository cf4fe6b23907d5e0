"""The public corpora. Each folder holds all that is known about one of them, and code elsewhere asks the registry.

Start with `catalogue.py`, which has the `Corpus` record and the registry, and then read `demo/corpus.py` or
`geo/corpus.py`. `loading.py` downloads and reads a corpus that is registered there.
"""
