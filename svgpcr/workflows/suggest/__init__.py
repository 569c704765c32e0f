"""`suggest`: which drawings to review, and who annotates where next."""
