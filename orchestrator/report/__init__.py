"""Shows a study's results: as an HTML page, as Markdown, LaTeX or CSV tables, as plots, and on the terminal.

Start at report_data.py, which reads everything once, and then document.py, which lists the tables and the function that
builds each. Every table is a `TextTable` (tables.py) that rendering.py or page.py turns into a format.
"""
