"""Continual-learning strategies, the recipes that name them, and the learner that runs them."""
