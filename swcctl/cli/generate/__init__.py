"""Shell completions, man pages and the command reference, all made from the command tree."""
