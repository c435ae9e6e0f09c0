"""Imports a crewAI project, describes its crew, and runs its tools and guardrails on request.

This runs in the project's own Python, with its own version of crewAI, so it imports nothing of crewboard's.
"""
