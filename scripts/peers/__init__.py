"""OpenNMT-py and Marian, set up as closely to our model as each allows."""
