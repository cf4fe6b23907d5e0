"""Rerankers, which score each form that a family proposes, and may propose others.

Start with `contract.py`. The other files hold the built-in ones.
"""
