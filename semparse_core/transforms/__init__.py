"""Reversible rewrites of an example: markers for entities, a database's description, and SQL without aliases.

A transform rewrites what a model reads and writes, and turns the model's forms back. Start with `contract.py` for the
interface, and then `pipeline.py`, which chooses a run's transforms and applies them in order.
"""
