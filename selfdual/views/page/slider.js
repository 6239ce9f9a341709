const slider = document.getElementById("tick");
const button = document.getElementById("play");
const circuits = [...document.querySelectorAll(".moving")].map((box, i) => ({ box, ...motions[i] }));
const first = Math.min(...circuits.map((circuit) => circuit.first));
const last = Math.max(...circuits.map((circuit) => circuit.last));
const ticksPerSecond = Math.max(2, (last - first) / 30);

function add(parent, tag, attributes) {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return parent.appendChild(node);
}

// Every schematic numbers its own parts, so an id means something only within its box.
const part = (circuit, id) => circuit.box.querySelector(`[id="${id}"]`);
const during = (span, tick) => span.start <= tick && tick < span.stop;

function plate(circuit, kind, text, fill, stroke, ink) {
  const group = add(circuit.box.querySelector("svg"), "g", { class: kind });
  const shape = add(group, "rect", { y: -5, height: 10, rx: kind === "signal" ? 5 : 1.5, fill, stroke });
  const label = add(group, "text", { y: 2.5, fill: ink });
  label.textContent = text;
  const width = Math.max(label.getComputedTextLength() + 6, 10);
  shape.setAttribute("x", -width / 2);
  shape.setAttribute("width", width);
  return { width, moveTo: (x, y) => group.setAttribute("transform", `translate(${x} ${y})`) };
}

// A signal runs along those stretches of its wire at which it covers no link's number.
function drawSignal(circuit, signal, tick, colour, value) {
  const wire = part(circuit, `link-${signal.link}`).querySelector("path");
  const [fill, ink] = signal.gradient ? ["white", "#1d2430"] : [colour, "white"];
  const { width, moveTo } = plate(circuit, "signal", value, fill, colour, ink);
  const every = Array.from({ length: 41 }, (_, i) => wire.getPointAtLength((wire.getTotalLength() * i) / 40));
  const covers = (at, tag) =>
    Math.abs(at.x - tag.x - tag.width / 2) < (width + tag.width) / 2 + 1.5 &&
    Math.abs(at.y - tag.y - tag.height / 2) < 6.2 + tag.height / 2;
  const clear = every.slice(4, -4).filter((at) => !circuit.tags.some((tag) => covers(at, tag)));
  const places = clear.length ? clear : every;
  const gone = (tick - signal.start) / (signal.stop - signal.start);
  const { x, y } = places[Math.round((places.length - 1) * (signal.returning ? 1 - gone : gone))];
  moveTo(x, y);
}

function drawStored(circuit, element, texts) {
  const box = part(circuit, `element-${element}`);
  box.classList.add("storing");
  const { x, y, width, height } = box.getBBox();
  const lines = texts.length > 2 ? [texts[0], `and ${texts.length - 1} more`] : texts;
  lines.forEach((text, i) =>
    plate(circuit, "stored", text, "#e4dcf5", "none", "#1d2430").moveTo(x + width / 2, y + height + 1 - 9 * (lines.length - i)),
  );
}

// A weight is held throughout, but is shown only while a sample's value waits beside it.
function storedAt(circuit, tick, stored, values) {
  const now = circuit.holds.filter((hold) => !hold.held && during(hold, tick));
  const waiting = new Set(now.map((hold) => hold.element));
  for (const hold of circuit.holds) {
    if (hold.held ? !waiting.has(hold.element) : !now.includes(hold)) continue;
    if (!stored.has(hold.element)) stored.set(hold.element, Object.create(null));
    const own = stored.get(hold.element);
    own[hold.name] = [...(hold.held ? [] : (own[hold.name] ?? [])), values[hold.inlet] || "…"];
  }
}

function draw(circuit, tick) {
  const events = [];
  const stored = new Map();
  for (const dot of circuit.box.querySelectorAll(".signal, .stored")) dot.remove();
  for (const marked of circuit.box.querySelectorAll("g[class]")) marked.removeAttribute("class");
  if (circuit.hazard && tick >= circuit.hazard[0]) {
    const [when, place, told] = circuit.hazard;
    tick = when;
    part(circuit, place)?.classList.add("hazard");
    events.push(told);
  }
  for (const { late, values } of circuit.samples) storedAt(circuit, tick - late, stored, values);
  for (const [element, own] of stored) {
    stored.set(element, Object.entries(own).map(([name, values]) => `${name} = ${values.join(" | ")}`));
  }
  for (const [element, texts] of stored) drawStored(circuit, element, texts);
  for (const { late, colour, values } of circuit.samples) {
    for (const signal of circuit.signals.filter((each) => during(each, tick - late))) {
      const number = part(circuit, `tag-${signal.link}`)?.textContent.trim();
      const [value, link] = [values[signal.inlet], number ? `link ${number} (${signal.name})` : signal.name];
      drawSignal(circuit, signal, tick - late, colour ?? signal.colour, value);
      events.push(`${link} ${signal.gradient ? "returns" : "carries"} ${value || "a value"}`);
    }
    for (const work of circuit.works.filter((each) => during(each, tick - late))) {
      part(circuit, `element-${work.element}`)?.classList.add("working");
      events.push(`${circuit.names[work.element]} works`);
    }
  }
  for (const [element, texts] of stored) events.push(`${circuit.names[element]} stores ${texts.join(", ")}`);
  const idle = tick >= circuit.last ? "The last signal has arrived." : "Nothing moves until the next sample.";
  circuit.box.querySelector(".events").textContent = events.join("  ·  ") || idle;
}

function show(tick) {
  slider.value = tick;
  document.getElementById("now").textContent = `tick ${Math.floor(tick)} of ${last}`;
  for (const circuit of circuits) draw(circuit, tick);
}

let frame = null;

function pause() {
  cancelAnimationFrame(frame);
  frame = null;
  button.textContent = "Play";
}

function play() {
  const from = slider.valueAsNumber < last ? slider.valueAsNumber : first;
  const began = performance.now();
  const step = () => {
    const tick = Math.min(from + ((performance.now() - began) / 1000) * ticksPerSecond, last);
    show(tick);
    if (tick < last) frame = requestAnimationFrame(step);
    else pause();
  };
  button.textContent = "Pause";
  step();
}

Object.assign(slider, { min: first, max: last });
slider.addEventListener("input", () => {
  pause();
  show(slider.valueAsNumber);
});
button.addEventListener("click", () => (frame === null ? play() : pause()));
for (const circuit of circuits) {
  circuit.tags = [...circuit.box.querySelectorAll('[id^="tag-"]')].map((tag) => tag.getBBox());
}
// Going back in the history may put the thumb where it was.
addEventListener("pageshow", () => setTimeout(() => show(slider.valueAsNumber)));
show(first);
