"""A run: training one, its folder, and all that is done with it."""
