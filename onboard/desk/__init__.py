"""Replay, inspect, report, exports, evaluate and train."""
