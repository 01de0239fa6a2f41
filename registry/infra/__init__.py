"""What the registry runs on: its data folder, database, storage, queue and logs."""
