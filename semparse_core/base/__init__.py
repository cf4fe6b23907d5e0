"""What every other package uses: errors, settings, storage and plug-ins.

`registry.py` is how families, transforms, corpora and the rest are found by name.
"""
