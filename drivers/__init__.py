"""Bytes in, pings and poses out."""
