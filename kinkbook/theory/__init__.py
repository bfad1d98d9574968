"""What the thesis derives from a network and its data, without training it."""
