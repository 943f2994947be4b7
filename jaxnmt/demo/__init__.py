"""The built-in corpus, and the grammar that generates it."""
