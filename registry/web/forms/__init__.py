"""Forms read what was typed. Whether it is allowed is for the services to say."""
