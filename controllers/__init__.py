"""The built-in controllers, one folder each. They are imported as `swcctl.controllers`."""
