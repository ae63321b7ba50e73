"""Labelled frames: scoring the detector on them, and training its verifier from them."""
