"""The ways to run a backbone over a slide."""
