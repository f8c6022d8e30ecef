"""From inputs of any kind to rows of features."""
