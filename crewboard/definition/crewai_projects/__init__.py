"""crewAI projects as crews: read without running their code or, once trusted, imported in a process of their own."""
