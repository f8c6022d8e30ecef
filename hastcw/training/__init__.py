"""From images and a tree to a run folder."""
