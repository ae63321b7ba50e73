"""Pings to rolling tiles: navigation, bottom, gain, tiling."""
