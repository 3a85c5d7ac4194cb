"""The task network that the actions build, and how it trains."""
