"""What a command gives back: its tables' schemas, and the record of the run."""
