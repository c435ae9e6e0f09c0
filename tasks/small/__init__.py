"""All that only a tiny model needs."""
