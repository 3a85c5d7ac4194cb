"""From documents to triples: finding entities, and asking a model about their pairs."""
