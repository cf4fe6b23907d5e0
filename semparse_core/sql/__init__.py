"""All that orch knows about SQL: the language, databases, their schemas and values, and the answers to queries.

Start with language.py to see how queries are compared, with executor.py to see how they run, and with linking.py to see
how a question's values are found.

The language:  language, syntax (is it well-formed), canonical (what it means), scopes, aliases (plain SQL), rewriting
Other engines: dialects, token_rules, engine_syntax, engine_canonical, constructs (which engine has what)
Databases:     opening, executor, engines/ (what differs between them), ties, folder
SQLite:        sqlite_files, process (where its queries run), visible_schema (skip_columns), sqlite_traps
Schemas:       schema, description (for a prompt), shown_database (where the user has none), query_check
Values:        value_index, kinds, typed_words, mentions, linking, linker_training, markers, as_stored, readings
"""
