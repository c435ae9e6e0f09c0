"""Programs that run in the sandbox, or that start it. They import nothing of crewboard's."""
