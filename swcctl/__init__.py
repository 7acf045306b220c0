"""Runs Kubernetes and kcp controllers, and explains them from their own reads."""

__version__ = "0.1.0"
__all__ = ["__version__"]
