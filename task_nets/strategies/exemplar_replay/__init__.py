"""DCREN's own strategy: keep a few typical sentences, and train on them again."""
