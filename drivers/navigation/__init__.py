"""Navigation protocols, decoded to poses."""
