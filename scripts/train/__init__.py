"""`continual-re train`."""
