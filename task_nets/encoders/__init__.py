"""From examples to features: loading, tokenizing, pooling and the cache."""
