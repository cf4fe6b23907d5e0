"""Recombination: new training pairs, made of the words and phrases that the examples show to stand for each other.

Start with augmenter.py. It aligns the examples (aligned.py, alignment.py), and swaps their words (words.py) and phrases
(phrases.py). rules.py and chart.py turn the same phrases into a grammar, with which a reranker parses.
Forms that are no trees get their phrases and their grammar from flat/.
"""
