"""Reads a study file and the command line, and resolves them into a validated plan.

Start with planner.py. It reads the file (source.py), lays its blocks of settings over each other (blocks.py and
settings.py), and validates the result for each search (search_settings.py). plan.py holds what comes out.
"""
