"""Settings as plain frozen data, in the structure of ML-Agents' YAML.

`playsmith.config` enforces the limits in each field's metadata, and docs/settings.py writes the
manual's page from them.
"""
