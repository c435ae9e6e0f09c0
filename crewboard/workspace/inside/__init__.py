"""Programs that run in the sandbox, or at its door. They import nothing of crewboard's."""
