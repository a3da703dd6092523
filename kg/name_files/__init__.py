"""How a names file is laid out. `kg.names` reads the file with the help of these modules."""
