"""A seabed with known objects, rendered to pings."""
