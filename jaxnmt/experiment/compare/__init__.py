"""Variants of one config, trained and reported side by side."""
