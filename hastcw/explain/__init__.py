"""Explanations of one image, figures, and the HTML report."""
