"""Settings as plain frozen data, in the structure of ML-Agents' YAML.

The limits in each field's metadata are enforced by `playsmith.config`.
"""
