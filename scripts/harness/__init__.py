"""What the mount tests, the benchmark and the soak test share."""
