// Building the page's elements. Text only ever becomes text nodes: nothing here parses markup.

/** element("p.muted", {title: "…"}, "text", child, [more]). Children that are null, false or "" are skipped. */
function element(description, ...rest) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(rest[0]?.constructor === Object ? rest.shift() : {})) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  return fill(made, rest);
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

const link = (text, onclick) => element("button.link", { onclick }, text);
const mark = (color) => element(`span.mark.${color}`);
const muted = (text) => text && element("span.muted", text);
const tool = (text, label, onclick) => element("button", { title: label, "aria-label": label, onclick }, text);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const count = (number) => number.toLocaleString("en-US");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const withoutAten = (name) => name.replace(/^aten::/, "");
const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

function pane(id, label, ...children) {
  return element("section.pane", { id, "aria-label": label }, children);
}

/** Pairs without a value are left out. */
function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return element("dl", given.map(([name, value]) => [element("dt", name), element("dd", value)]));
}

/** A list of [value, text]. It is hidden when there is nothing to choose. */
function chooser(label, choices, chosen, choose) {
  const options = choices.map(([value, text]) => element("option", { value }, text));
  const made = element("select", { "aria-label": label, onchange: () => choose(made.value) }, options);
  made.value = chosen;
  made.hidden = choices.length < 2;
  return made;
}

const timeUnits = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
const unitFor = (ns) => timeUnits.find(([, size]) => Math.abs(ns) >= size * 0.9995) ?? timeUnits[3];

/** Preview's kernels have no length. */
function durationOf(bar) {
  return bar.end > bar.start ? duration(bar.end - bar.start) : "";
}

/** Three significant digits, as the command prints them. */
function duration(ns) {
  const [unit, size] = unitFor(ns);
  const value = ns / size;
  return `${value.toFixed(size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

/** Calls `move(dx, dy)` while the pointer drags, and `click(event)` where it went up without dragging. */
function onDrag(target, move, click) {
  let last = null;
  let dragged = false;
  target.addEventListener("pointerdown", (event) => {
    last = event.button === 0 ? event : null;
    dragged = false;
  });
  target.addEventListener("pointermove", (event) => {
    if (!last || !event.buttons) return;
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!dragged && Math.hypot(dx, dy) < 4) return;
    dragged = true;
    last = event;
    target.setPointerCapture(event.pointerId);
    move(dx, dy);
  });
  target.addEventListener("click", (event) => dragged || click(event));
}

/** Runs the action that a key names, if there is one. */
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || hasModifier(event) || event.target.closest("select, dialog")) return;
    event.preventDefault();
    action(event);
  });
}

const anyOf = (words) => `\\b(?:${words.replaceAll(" ", "|")})\\b`;
const literals = String.raw`"(?:[^"\\]|\\.)*"|\b\d[\w.]*`;
const tokenKinds = ["comment", "keyword", "type", "literal", "function"];
const grammar = (...patterns) => new RegExp(`(${patterns.join(")|(")})`, "g");
const grammars = {
  cuda: grammar(
    "//.*",
    String.raw`^\s*#\w+|` + anyOf("extern __global__ __device__ template typename return if else for const blockIdx threadIdx"),
    anyOf("void float double half __half __nv_bfloat16 int long short char bool unsigned"),
    literals,
    String.raw`\b[A-Za-z_]\w*(?=\()`,
  ),
  ir: grammar(
    "#.*",
    anyOf(String.raw`graph return with block\d+`),
    anyOf(String.raw`[A-Z]\w* int float bool str`),
    `%[\\w.]+|${literals}`,
    String.raw`\b\w+::\w+`,
  ),
};

function codeLine(text, language) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(grammars[language])) {
    if (match[0].startsWith("%")) continue; // A value's name, matched so that no part of it is coloured.
    const kind = tokenKinds[match.slice(1).findIndex((group) => group !== undefined)];
    parts.push(text.slice(done, match.index), element(`span.${kind}`, match[0]));
    done = match.index + match[0].length;
  }
  const line = element("div");
  for (const part of [...parts, text.slice(done)]) line.append(part);
  return line;
}

/** Scrolls `view` alone, and only if the child is not wholly in sight. */
function bringIntoView(view, child, sideways = true) {
  const [outer, inner] = [view.getBoundingClientRect(), child.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.top + view.clientHeight)
    view.scrollTop += inner.top - outer.top - Math.max((view.clientHeight - inner.height) / 2, 8);
  if (sideways && (inner.left < outer.left || inner.right > outer.left + view.clientWidth))
    view.scrollLeft += inner.left - outer.left - Math.max((view.clientWidth - inner.width) / 2, 8);
}
