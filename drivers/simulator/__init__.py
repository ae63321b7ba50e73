"""Simulated seabed, vehicles and sonars."""

NAVIGATION_FAULTS = ("spikes", "jump", "freeze", "stuck-heading", "jitter", "late", "drift", "creep")
