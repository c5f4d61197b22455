"""Arrays to arrays: the sampling, searching and posing that serving and training share."""
