"""Phrases for flat forms, in which a span of the form stands for a subtree. The method follows Shaw et al. (2021).

Start with grammar.py. induction.py finds its rules, by compressing the examples (compression.py) and keeping the rules
that parsing them needs (chart.py). sampling.py makes new pairs with it.
"""
