"""Unity ML-Agents' messages, which its games send and its recordings hold."""
