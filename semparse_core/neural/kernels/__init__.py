"""C kernels that make the Transformer faster on a CPU. They are optional, and torch computes the same without them.

library.py compiles them, bindings.py and blocks.py call them, and guard.py decides whether they may be used.
"""
