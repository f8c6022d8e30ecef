"""The local page on which an expert reviews a run's answers. `server.serve` starts it."""
