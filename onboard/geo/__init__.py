"""Places on the chart, in degrees or in metres: steps between them, an index, and a tie between frames."""
