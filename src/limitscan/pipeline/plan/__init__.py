"""What a config asks for, what of that is missing, and the jobs that compute it."""
