"""The task: what a sample may be labelled with, and how logits become probabilities and answers."""
