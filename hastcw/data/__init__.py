"""Samples, and the folders and tables that fill them; their splits, their pixels and the cache."""
