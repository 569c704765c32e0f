"""What we add to the paper's model for real drawings, in which people choose what to draw."""
