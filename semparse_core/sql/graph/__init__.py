"""A question and its database as one graph, for the Transformer that reads the schema.

`schema_graph.py` lists a database's tables, columns and keys, and `linked_question.py` says which words of a question
match them. The model writes a pointer form, which `pointer_form.py` describes and turns to and from SQL. Such a form
has no joins, since `joins.py` infers them from the keys.
"""
