"""The live view: the engine at work, and its controls."""
