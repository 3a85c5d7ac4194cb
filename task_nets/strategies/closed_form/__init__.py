"""The strategy of `fast` and `tuned`, which trains no funnel."""
