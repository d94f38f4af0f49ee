"""Turns what a core executed into the time that it would take on a chip."""
