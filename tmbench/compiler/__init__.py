"""Compiles a model ahead of time into kernel calls and an arena plan."""
