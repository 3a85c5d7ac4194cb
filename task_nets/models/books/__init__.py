"""What a model keeps track of, whatever its method: names, rows, entity types and history."""
