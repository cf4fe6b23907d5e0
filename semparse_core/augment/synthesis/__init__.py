"""SQL synthesis: new training pairs, made from a database's schema and the user's examples.

Start with augmenter.py. domain.py learns the nouns and the style of the examples, and phrasebook.py the words for their
conditions. from_schema.py and schema_conditions.py write new questions about a table. They take a condition's other
forms from variants.py, and dates from periods.py.
"""
