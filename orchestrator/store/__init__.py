"""The record of every study, which is the folders of its searches and runs.

Start with store.py, which finds a study's searches, and go on to search.py, which reads and writes the runs of one.
search_files.py lists what is in the folders. Optuna's and MLflow's databases are copies, which tracking/ makes.
"""
