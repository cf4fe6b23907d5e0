"""The database engines. Each runs a predicted query safely, lists its tables, and says which of them have changed.

Start with contract.py. Then read guard.py, which checks a query before it reaches any engine but SQLite.

Files:    sqlite and duckdb. Their queries run in a process of their own: query_process, sqlite_processes,
          ../process.py, duckdb_process
Servers:  server (any that SQLAlchemy can reach), postgres, mysql
Shared:   reader (samples and values), plain_values, standard_functions, stored_schema (what a checkpoint holds)
"""
