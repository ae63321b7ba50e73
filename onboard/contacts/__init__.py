"""Findings to contacts: measure, locate, merge."""
