"""Runs a study's searches on Ray, and watches over them until they end.

Start with `launch` in driver.py. A run goes from its search's runner (runner.py) through dispatch.py and tuning.py to
worker.py, and its reports come back the same way.
"""
