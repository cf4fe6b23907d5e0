"""Makes new commands with their tool calls, and lines that should get no call, for `training.synthetic_pairs`.

Start with `augmenter.py`. It draws variants of the examples from `variants.py`, whose new values come from
`values.py`, and lines to decline from `declines.py`. `english.py` has the general wordings that they use.
"""
