"""The learners: checks, lanes and results around the compiled round."""
