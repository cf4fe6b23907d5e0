"""The Transformer that reads a database's schema, which `model.reads_schema` selects.

`nodes.py` turns a linked question into the graph that the encoder reads, and `model.py` is the network.
`semparse_core/sql/graph/` does the linking, and turns the network's pointers into SQL.
"""
