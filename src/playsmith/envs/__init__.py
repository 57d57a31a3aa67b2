"""Games of every kind behind one interface."""
