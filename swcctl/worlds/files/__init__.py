"""The world of manifest files, held in memory. No file is ever written."""
