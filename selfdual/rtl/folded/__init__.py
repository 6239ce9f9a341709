"""Verilog for a folded design: pipelined passes over RAM, behind two AXI4-Streams."""
