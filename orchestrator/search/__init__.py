"""Decides what to run next.

definitions.py opens a plan's searches, by the rule in identity.py for a study that has changed; rounds.py and
promotion.py deal with `--update`. Then schedule.py hands out each search's runs, as the policy in policy.py advises.
"""
