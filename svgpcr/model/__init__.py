"""Arrays in, arrays out: votes, reliability, the Gaussian process and its rivals."""
