"""The policy file and its expressions, checked and turned into a plan."""
