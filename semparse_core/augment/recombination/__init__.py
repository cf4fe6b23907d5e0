"""New training pairs, made of the words and phrases that the training examples show to stand for each other."""
