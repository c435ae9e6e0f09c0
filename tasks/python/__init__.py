"""Checks that read Python source. They supplement the experiments, and are never the proof."""
