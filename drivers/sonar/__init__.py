"""One module for each make: the same parser serves its file and its live link."""
