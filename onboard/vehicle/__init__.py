"""The service that flies: sources, recorder, contact store, systemd."""
