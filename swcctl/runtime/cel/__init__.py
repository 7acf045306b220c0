"""The rules of a schema, which are written in CEL. Import this only where there is one."""
