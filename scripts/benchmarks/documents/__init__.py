"""From annotated documents to triples, on CoNLL04."""
