"""Settings, methods, the loop, checkpoints and processes."""
