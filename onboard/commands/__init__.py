"""One module for each command: from parsed arguments to an exit status."""
