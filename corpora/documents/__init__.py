"""Documents: their entities, their sentences, the pairs in them, and triples."""
