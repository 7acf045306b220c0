"""The health of any kind from its own status: by the user's rules, built-in rules, or convention."""
