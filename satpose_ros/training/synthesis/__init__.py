"""Training samples and their labels, in batches: from cached renders and from labelled photographs."""
