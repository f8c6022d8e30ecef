"""Concepts: the graph that a source describes, and the tree that a model is trained on."""
