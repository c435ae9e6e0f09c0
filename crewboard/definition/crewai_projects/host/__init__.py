"""What runs in a crewAI project's own process."""
