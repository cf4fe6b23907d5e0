"""The paper's two statistical baselines, ZC07 and TISP, which compose lambda terms from a learned lexicon.

Start with parser.py, which has the lexicon and the perceptron's training loop, and then zc07.py or tisp.py for each
system's search. triggers.py proposes the meanings of words, and model.py has the features.
"""
