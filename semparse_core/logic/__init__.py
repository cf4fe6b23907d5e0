"""Logical forms, apart from any data set or model: their tokens, their trees, and when two of them are the same.

Start with `tree.py` and `languages/language.py`. `grammar.py` says which token may come next in a form, `layouts/` has
the orders in which the tree decoders write one, and `answer.py` is the interface to whatever runs one.
"""
