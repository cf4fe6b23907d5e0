"""Pretrained models from Hugging Face or a folder, for the families that use one.

access.py finds a model's revision and explains failures, suitability.py checks that it is of a usable kind, and
loading.py loads it. names.py has the type of a setting that names one, and imports nothing heavy.
"""
