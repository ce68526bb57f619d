"""Follows the imports of the stack's members through their source files, and runs nothing."""
