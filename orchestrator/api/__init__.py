"""All that the commands do, as functions that print nothing themselves. Start with `running.py`.

This is the one layer that may call both the code that runs a study and the code that shows one.
"""

# This puts MLflow's settings in the environment, which must happen before any call here saves and restores it.
import orchestrator.tracking  # noqa: F401
