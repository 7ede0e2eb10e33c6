"""Each kind of field parses, checks, loads, shows and stores itself, so no later step asks which kind it has."""
