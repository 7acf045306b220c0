"""Views shared by the commands and the dashboard. Others' text passes through `inert` on its way out."""
