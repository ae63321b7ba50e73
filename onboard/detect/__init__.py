"""Tile to findings: one module for each stage."""
