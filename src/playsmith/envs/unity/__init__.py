"""Unity games that use the ML-Agents package, in the Editor or as builds."""
