"""Which reviews to label next, and the files in which a person checks the model's labels for them."""
