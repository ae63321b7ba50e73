"""Labelled frames: scoring the detector on them, and training it from them."""
