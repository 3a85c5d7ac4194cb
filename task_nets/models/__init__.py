"""The saved model: teaching it, asking it, and its folder."""
