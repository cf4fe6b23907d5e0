"""Examples: how they are read from users' files, divided into parts, checked, and turned into a model's tokens.

Start with `examples.py`. `own_data.py` loads a user's data set through `readers/` and `splits/`, and `inspection.py`
reports its defects. `notation/` and `codec.py` turn text into token ids and back.
"""
