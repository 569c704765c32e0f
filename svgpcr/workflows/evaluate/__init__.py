"""`evaluate`: what is held out, how it is scored, and how the scores are shown."""
