"""Keep statistics of each relation's features, and train on rows drawn from them."""
