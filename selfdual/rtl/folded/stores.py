"""Each store as a memory in the top module, with the buses that lead to it."""

from selfdual.folding.passes import Store, Use
from selfdual.rtl.folded.fabric import bits_for, hex_lines
from selfdual.rtl.folded.lane import along_lanes
from selfdual.rtl.folded.unit import Board
from selfdual.rtl.module import VerilogModule


class StoreWriter:
    def __init__(self, board: Board, top: VerilogModule, store: Store, bus: str | None) -> None:
        """Its words come over a tri-state `bus`, if it has one."""
        self.fabric, self.top, self.store, self.ports = (
            board.fabric,
            top,
            store,
            board.stores[store],
        )
        self.width, self.bits = self.ports.width, bits_for(store.size)
        writers = self.ports.writers
        self.write = " || ".join(top.read(f"{stem}_on") for stem in writers) or "1'b0"
        self.to, self.word = (
            self._joined(writers, "address", self.bits),
            self._joined(writers, "word", self.width),
        )
        if bus:
            more = top.width(bus) - self.width
            word = f"{{{more}'d0, {top.read(self.word)}}}" if more else top.read(self.word)
            top.add(f"assign {bus} = {self.write} ? {word} : {top.width(bus)}'bz;")
            self.word = top.wire("word", self.width, top.read(bus, self.width - 1))
        own = bits_for(store.spread.part) if store.spread else self.bits
        self.address = self._joined(self.ports.readers, "address", own)
        (self._add_parts if store.spread else self._add_ring if store.ring else self._add_memory)()

    def _joined(self, stems: list[str], what: str, width: int) -> str:
        """Only one of them is on at a time."""
        top = self.top
        if len(stems) == 1:
            return f"{stems[0]}_{what}"
        self.fabric.usage.luts += width * max(len(stems) - 1, 0)
        others = "".join(
            f"{top.read(f'{x}_on')} ? {top.read(f'{x}_{what}')} : " for x in stems[:-1]
        )
        return top.wire(
            what, width, others + (top.read(f"{stems[-1]}_{what}") if stems else f"{width}'d0")
        )

    def _place(
        self, child: str, to: str, word: str, address: str, out: str = "", **more: str
    ) -> None:
        nets = {"clk": "clk"} | more
        others = "".join(f".{port}({self.top.read(net)}), " for port, net in nets.items())
        self.top.add(
            f"{child} {self.ports.net} (",
            f"    {others}.write({self.write}), .write_address({to}),",
            f"    .word({word}), .address({address}), .out({out or f'{self.ports.net}_out'}));",
        )

    def _add_memory(self) -> None:
        store, fabric, read, file = self.store, self.fabric, self.top.read, ""
        to, word, address = read(self.to), read(self.word), read(self.address)
        if store.use is Use.SUMMING:
            memory = fabric.memory(self.width + 2, store.size)
            child = fabric.library.variant("sums", f"sums_{memory.style}", ram=fabric.ram(memory))
            self._place(
                f"{child} #({memory._replace(width=self.width).sizes})",
                to,
                word,
                address,
                round="round",
            )
            fabric.usage.luts += 4 * self.width + 3 * self.bits
            fabric.usage.flip_flops += 5 * self.width + 4 * self.bits
            return
        depth = store.size
        if store.use is Use.ARRIVING:
            to, address, depth = (
                f"{{{to}, !{read('half')}}}",
                f"{{{address}, half}}",
                2 * max(depth, 2),
            )
        if (initial := store.initial) is None:
            memory = fabric.blank_memory(self.width, depth)
        else:
            memory = fabric.memory(self.width, depth, is_fixed=not self.ports.writers)
            file = fabric.file(store.name, hex_lines(lambda: initial[:, None], [self.width]))
        self._place(f"{fabric.ram(memory)} #({memory.sizes}{file})", to, word, address)

    def _add_ring(self) -> None:
        """Where some cells are never written, each word keeps the rest of its address beside it."""
        top, width, low = self.top, self.width, (self.store.ring - 1).bit_length()
        high = (self.bits - low) * self.store.has_gaps
        word, out = top.read(self.word), f"{self.ports.net}_out"
        if high:
            word, wanted = (
                f"{{{top.read(self.to, low=low)}, {word}}}",
                top.read(self.address, low=low),
            )
            for _ in range(2):
                top.clocked(later := top.wire("wanted", high, kind="reg"), wanted)
                wanted = top.read(later)
            out = top.wire("marked", high + width)
            found = (
                f"{top.read(out, low=width)} == {wanted} ? {top.read(out, width - 1)} : {width}'d0"
            )
            top.add(f"assign {self.ports.net}_out = {found};")
            self.fabric.usage.luts += width + high
        if low:
            memory = self.fabric.blank_memory(high + width, self.store.ring)
            to, address = (top.read(each, low - 1) for each in (self.to, self.address))
            self._place(f"{self.fabric.ram(memory)} #({memory.sizes})", to, word, address, out)
            return
        cell, read, last = (
            top.wire(hint, high + width, "0", "reg") for hint in ("cell", "read", "out")
        )
        top.add(
            f"always @(posedge clk) if ({self.write}) {cell} <= {word};",
            f"always @(posedge clk) {{{last}, {read}}} <= {{{top.read(read)}, {top.read(cell)}}};",
            f"assign {out} = {top.read(last)};",
        )
        self.fabric.usage.flip_flops += 3 * (high + width)
        self.fabric.usage.memory_bits += high + width

    def _add_parts(self) -> None:
        products, fabric, halves = self.store.spread, self.fabric, self.store.use is Use.ARRIVING
        assert products
        axes, bits, part = products.across, bits_for(products.part), products.part
        memory = fabric.memory(self.width, max(part, 2) * (1 + halves), products.lanes)
        child = fabric.library.variant(
            "parts", "parts", ram=fabric.ram(memory), lanes=products.lanes, width=self.width,
            depth=memory.depth, bits=bits, place_bits=self.bits, part=part, halves=halves,
            first=along_lanes(axes, [axis.steps.place * (not axis.is_tap) for axis in axes]),
            tap=along_lanes(axes, [axis.steps.place * axis.is_tap for axis in axes]),
        )  # fmt: skip
        more = {"half": "half"} if halves else {}
        self._place(child, *map(self.top.read, (self.to, self.word, self.address)), **more)
        owners = self.store.size // part
        fabric.usage.luts += owners * (self.bits + 6) + products.lanes // owners * bits
        fabric.usage.flip_flops += (
            owners * (bits + 1) + products.lanes // owners * bits + self.width
        )
