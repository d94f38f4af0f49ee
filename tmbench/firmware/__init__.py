"""Builds firmware images, runs them and reads their logs."""
