"""Beam search, greedy search and sampling, compiled whole."""
