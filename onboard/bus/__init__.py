"""ZeroMQ topics, publisher and subscriber."""
