"""Reads the numbers, dates and times of a question whole, so that no part of one is taken for all of it.

Start with `quantity.py`, which says what is returned, and `reader.py`. `date_formats.py` is for a column's dates.
"""

from semparse_core.data.quantities.date_formats import DateFormat, date_format_of
from semparse_core.data.quantities.quantity import Quantity
from semparse_core.data.quantities.reader import find_quantities

__all__ = ["DateFormat", "Quantity", "date_format_of", "find_quantities"]
