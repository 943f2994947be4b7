"""Translating text with a model folder: sentences, files, and batch jobs."""
