"""Runs the members of a stack for real, in child processes with deadlines."""
