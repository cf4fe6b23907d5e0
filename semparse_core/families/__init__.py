"""The kinds of parser. A family learns from examples and proposes forms for a question, and does nothing else.

Start with contract.py, which says what a family is given and must provide. Each folder holds one family, or a few that
are alike: its config.py has the settings, and its family.py registers them. The neural ones share sequence.py.
"""
