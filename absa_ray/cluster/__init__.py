"""Joining or starting Ray, what a cluster can hold, and waiting for it."""
