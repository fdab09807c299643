"""Labels from a model: a teacher's pseudo-labels, which reviews to label next, and the sheets to check them in."""
