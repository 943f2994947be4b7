"""Importing models that were published for Hugging Face's transformers."""
