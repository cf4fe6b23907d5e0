"""The Transformer, which is the paper's parser and the default family.

Start with model.py, which holds the whole network in plain torch, from the embeddings to decoding. parser.py builds it
for a task, and with_kernels.py makes it faster on a CPU. The other files are optional parts that a setting turns on.
"""
