"""The `orch` command: its arguments and messages. `main.py` lists the commands, and the work is done in `api/`.

Each command imports what it needs only when it runs, so that `orch --help` is quick.
"""
