"""A trained parser and its checkpoint.

Every family parses in the same four steps: prepare (`transforms/pipeline.py`), then `propose.py`, `rerank.py` and
`calibrate.py`. Start with `parser.py`, which runs them; `storing.py` turns a parser into a checkpoint and back.
"""
