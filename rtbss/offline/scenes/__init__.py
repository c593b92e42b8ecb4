"""Scenes of ordinary use, drawn at random: the room, the array, who moves, who speaks when, and the noise."""
