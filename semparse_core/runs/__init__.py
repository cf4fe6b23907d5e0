"""One training run, from its data to its checkpoint and its test scores. It knows neither Ray nor MLflow.

Start with `training.py`, the loop of epochs. `trial_data.py` makes what a family learns from, `fold_learners.py` holds
what is being trained, and `run_files.py` is the run's folder.
"""
