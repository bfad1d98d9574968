"""Gradient descent: the dense trainer that defines it, and the engine that is fast."""
