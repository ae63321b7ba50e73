"""Bridges to autonomy stacks. Each is a process of its own, on the shipped subscriber."""
