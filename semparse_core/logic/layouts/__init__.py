"""The orders in which the tree decoders write a form.

`layout.py` has the interface, and `breadth_first.py` is the simplest of the three layouts.
"""
