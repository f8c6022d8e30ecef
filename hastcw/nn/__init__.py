"""Layers, losses and alignment as plain torch, for anyone's training loop."""
