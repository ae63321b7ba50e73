"""What was searched and how well: each stretch, the map of them all, its gaps, and legs to fill those."""
