"""Which blocks and cells to train on, and the votes on them."""
