"""`replik up`: the supervisor, and the processes that it keeps alive."""
