"""Tools and their calls: what the language `json` needs beyond reading and comparing forms.

Start with `definitions.py`, which reads and checks the tools, and `inference.py`, which learns them where none are
given. A `Place` in `places.py` is where a value can stand in a call, and `mentions.py` finds the words of a question
that can fill one. `short_form.py` turns a call into what a model writes, and `automaton.py` keeps the model to that.
"""
