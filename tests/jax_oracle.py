"""A netlist as a JAX function, with every rule written again in JAX's own terms."""

import jax
import jax.numpy as jnp
import numpy as np

from selfdual.graph.arrays import unflatten

jax.config.update("jax_enable_x64", True)

RULES = {
    "synapse": jnp.multiply,
    "multiplier": jnp.multiply,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "relu": jax.nn.relu,
    "leaky_relu": lambda x: jnp.where(x > 0, x, 0.1 * x),
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "rational": lambda x, alpha: x / (alpha + x * jnp.sign(x)),
    "maximum": lambda a, b: jnp.where(a >= b, a, b),
}


def function_of(netlist):
    """From inputs and trainable parameters by name, to outputs by name."""

    def outputs(variables):
        given, values = netlist.parameters | variables, {}
        for group, own in netlist.spans():
            for i, element in enumerate(range(own.start, own.stop)):
                links = netlist.links_into(slice(element, element + 1))
                operands = [values[source] for source in netlist.source[links].tolist()]
                if not operands:
                    values[element] = jnp.ravel(given[group.name])[i]
                elif group.part.name in RULES:
                    values[element] = RULES[group.part.name](*operands)
                else:
                    values[element] = sum(operands)
        own = netlist.output_elements
        return unflatten(
            jnp.stack([values[e] for e in range(own.start, own.stop)]), netlist.outputs
        )

    return outputs


def random_point(netlist, seed):
    """Inputs, targets, and all that is differentiated."""
    rng = np.random.default_rng(seed)
    inputs = {name: rng.normal(size=shape) for name, shape in netlist.inputs.items()}
    targets = {name: rng.random(shape) for name, shape in netlist.outputs.items()}
    return inputs, targets, inputs | {name: netlist.parameters[name] for name in netlist.trainable}


def assert_close(actual, expected):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(
            np.ravel(actual[name]), np.ravel(value), 1e-9, 1e-9, err_msg=name
        )
