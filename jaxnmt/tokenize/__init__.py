"""Strings to units and back."""
