"""The family `prompted`, which trains nothing and shows a language model the examples nearest to each question.

Start at parser.py: it retrieves examples (retrieval.py), writes a prompt (prompts.py), gets the replies from cache.py,
local_model.py or endpoint.py, and extracts a form from each (extraction.py). environment.py says what a study lends
such a parser, and payments.py how its requests are held to a budget.
"""
