"""All the files of an export."""

from selfdual.data.encoding import DataEncoding
from selfdual.engines.arithmetic import Words
from selfdual.engines.job import TrainingJob
from selfdual.graph.nodes import Basic
from selfdual.rtl.bench import Bench
from selfdual.rtl.design import Design
from selfdual.rtl.folded.bench import FoldedBench
from selfdual.rtl.folded.fitting import FoldedCost
from selfdual.rtl.hierarchy import Hierarchy
from selfdual.rtl.library import Files, Library, render
from selfdual.rtl.names import quoted
from selfdual.rtl.top import top_ports, write_modules


def exported(
    design: Design, coding: DataEncoding, inputs: Words, targets: Words, engine: str
) -> tuple[Library, Bench]:
    """The files, and the test bench, which trains on these samples."""
    netlist = design.circuit.netlist
    hierarchy, library = Hierarchy(design), Library(netlist.name)
    write_modules(hierarchy, library)
    bench = Bench(hierarchy, inputs, targets, engine)
    library.files.update(bench.files(library.top))
    readme = render(
        "README.md",
        top=library.top,
        design=design,
        coding=coding,
        hierarchy=hierarchy,
        bench=bench,
        ports=top_ports(hierarchy),
        code=_code,
        losses=_losses(design.training),
        weights=dict(
            zip(netlist.parameters, design.terminal_formats(Basic.parameter), strict=True)
        ),
    )
    library.files["README.md"] = [readme]
    return library, bench


def folded_files(bench: FoldedBench, cost: FoldedCost, coding: DataEncoding) -> Files:
    design, library = bench.design, bench.design.fabric.library
    shapes, formats = bench.chip.netlist.parameter_shapes, bench.chip.terminals(Basic.parameter)
    weights = {
        name: (own.start, shape, link.forward)
        for (name, shape), (own, link) in zip(shapes.items(), formats, strict=True)
    }
    readme = render(
        "folded_README.md",
        top=library.top,
        design=design,
        cost=cost,
        coding=coding,
        code=_code,
        losses=_losses(design.training),
        weights=weights,
    )
    order = (f"{number}\n" for number in design.order().tolist())
    return library.files | bench.files(library.top) | {"README.md": [readme], "order.txt": order}


def _losses(training: TrainingJob) -> str:
    return " and ".join(dict.fromkeys(_code(x.rule.name) for x in training.evaluator.values()))


def _code(name: str) -> str:
    """A user's name as Markdown code that stays inside its table cell."""
    return "`" + quoted(name).replace("`", r"\u0060").replace("|", r"\|") + "`"
