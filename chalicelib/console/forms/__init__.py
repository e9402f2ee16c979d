"""Forms built from the settings structs, so that a new setting needs no change here."""
