"""COGS (Kim and Linzen 2020): a benchmark of compositional generalisation.

`corpus.py` registers it, and `language.py` reads its forms. `positions.py` is the transform that takes the words'
positions out of a form, and puts them back.
"""
