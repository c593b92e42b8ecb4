"""Simulated scenes: in a plain shoebox, or of ordinary use and drawn at random."""
