"""IncreProtoNet's networks and their training (Ren et al., 2020)."""
