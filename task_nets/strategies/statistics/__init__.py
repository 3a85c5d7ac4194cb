"""Statistics of the features, and what follows from them in closed form."""
