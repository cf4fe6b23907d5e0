"""The family `pretrained`, which fine-tunes an encoder-decoder or a causal language model, whole or through LoRA.

Start with parser.py, which puts the parts together. network.py fits the model to the shared trainer and beam search,
and codec.py spells questions and forms in its subwords.
"""
