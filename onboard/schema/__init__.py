"""What crosses the core's edge, as typed records: settings, controls, messages and topics."""
