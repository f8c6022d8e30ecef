"""Scores as pure functions of arrays and a tree."""
