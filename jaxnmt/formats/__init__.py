"""A module for each file format, which gives its pairs, its segments, or a document to fill."""
