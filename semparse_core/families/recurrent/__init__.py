"""The paper's five recurrent baselines: Bi-GRU, Seq2Seq, Seq2Tree, coarse-to-fine and Abstract Syntax Networks.

family.py registers them with their published settings. Read layers.py for what they share, and then sequential.py,
which has the simplest. The tree decoders write actions in place of tokens, and slots.py says where each action goes.
"""
