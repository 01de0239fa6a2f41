"""The processes: the web server, and the supervisor of it and of the workers."""
