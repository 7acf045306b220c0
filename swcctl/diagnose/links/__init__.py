"""How objects of any kind are linked. Links explain a health, and never change it."""
