"""What training learnt about the crowd: the record in a model file, and the report made of it."""
