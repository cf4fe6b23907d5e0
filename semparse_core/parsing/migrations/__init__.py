"""Brings checkpoints and settings that an earlier release stored up to the present format.

No code outside this package knows the earlier formats. Start with `checkpoints.py`.
"""
