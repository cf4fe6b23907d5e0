"""What every neural family shares: batches, the trainer with its optimiser, and beam search.

Start with network.py, which says what a network must provide. trainer.py trains one, and beam_search.py decodes.
"""
