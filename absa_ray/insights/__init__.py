"""From the aspects found in an export of reviews to findings: topics, counts, differences and quotes."""
