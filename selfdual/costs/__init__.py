"""What a circuit costs: links, wires, elements, arithmetic units and busy time."""
