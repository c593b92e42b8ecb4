"""Choosing sound devices, timing them, and keeping them open."""
