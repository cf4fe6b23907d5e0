"""SQL synthesis: new training pairs, made from a database's schema and the user's examples.

Start with augmenter.py. domain.py learns the words and the style of the examples, from_schema.py writes new questions
about a table, and edits.py changes one thing in an example.
"""
