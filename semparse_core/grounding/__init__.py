"""Ties questions and queries to a user's database: its values, its schema, and pairs that are made from them."""
