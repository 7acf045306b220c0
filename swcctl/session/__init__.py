"""What every command starts with: from flags and settings to a world, an engine and the named objects."""
