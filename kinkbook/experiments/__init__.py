"""Monte Carlo experiments over many trainings, and their statistics."""
