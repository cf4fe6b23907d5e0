"""Reads users' files of examples and predictions, and refuses what could be read in two ways.

Start with `formats.py`, which picks the reader for a file. Each reader yields the rows of `rows.py`, which checks and
cleans them.
"""

from semparse_core.data.readers.columns import Columns
from semparse_core.data.readers.formats import read_file, read_parallel_files, read_predictions

__all__ = ["Columns", "read_file", "read_parallel_files", "read_predictions"]
