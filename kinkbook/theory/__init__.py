"""What can be derived from a network and its data, without training it."""
