"""Networks over arrays of ids."""
