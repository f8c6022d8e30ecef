"""Train image models whose latent axes are the concepts of an ontology, and score them against it."""
