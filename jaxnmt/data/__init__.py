"""Corpora, from the files that users have to batches of ids."""
