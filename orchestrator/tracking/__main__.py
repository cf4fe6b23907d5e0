"""The follower's process."""

import sys

from orchestrator.garbage_collection import collect_seldom

if __name__ == "__main__":
    collect_seldom()
    from orchestrator.tracking.follower import follow

    sys.exit(follow(sys.argv[1]))
