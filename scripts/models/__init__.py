"""The commands that teach, ask and look after a saved model."""
