"""From logits to probabilities, answers and their evaluation."""
