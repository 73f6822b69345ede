"""Everything that a run owns: the guard, the journal and the clean-up."""
