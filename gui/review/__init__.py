"""The review: an output folder at its whole length, to hear, read and correct."""
