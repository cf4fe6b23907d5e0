"""The process that syncs a running study. background.py starts it."""

import sys

from orchestrator.garbage_collection import collect_seldom

if __name__ == "__main__":
    collect_seldom()
    from orchestrator.tracking.sync import sync_while_driver_runs

    sys.exit(sync_while_driver_runs(sys.argv[1]))
