"""Backbones, and the networks that join one to a concept layer and a classifier."""
