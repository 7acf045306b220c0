"""The built-in sample world, and the simulated services that it talks to."""
