// The memory of the step with the peak, stacked by kind, and what holds that peak.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return fill(made, children);
}

function memoryChart({ chart, capacity }) {
  const width = chart.reserved.length;
  let tops = chart.reserved.map(() => 0);
  const stacked = chart.series.map(({ bytes }) => (tops = tops.map((top, at) => top + bytes[at])));
  const most = Math.max(1, ...tops, ...chart.reserved);
  const scale = capacity > most && capacity < 2 * most ? capacity : most;
  const steps = (values) => values.flatMap((bytes, at) => [at, at + 1].map((x) => `${x},${100 - 98 * bytes / scale}`)).join(" ");
  const line = (values, name) => shape("polyline", { points: steps(values), class: name });
  const areas = chart.series.map(({ color, label }, at) =>
    shape("polygon", { points: `0,100 ${steps(stacked[at])} ${width},100`, fill: color }, shape("title", {}, label)));
  return shape("svg", { class: "memory", viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img", "aria-label": `Memory in ${chart.period}` },
    areas.reverse(),
    chart.reserved.some(Boolean) && line(chart.reserved, "reserved"),
    scale === capacity && line(tops.map(() => capacity), "capacity"));
}

function memoryOf(run, chosen) {
  const { memory, planMemory } = run;
  const swatch = (color) => element("i", { style: `background: ${color}` });
  return (memory || planMemory.length > 0) && [
    element("h3", "Memory"),
    memory && [
      element("p", memory.headline),
      memoryChart(memory),
      element("p.legend", memory.chart.series.map(({ label, color, atPeak }) => atPeak && element("span", swatch(color), `${label} ${atPeak}`))),
      shortList(memory.holders.map(({ text, color, keeper, node }) =>
        element("span.holder", swatch(color), node ? chosen.linkTo(node, text) : text, muted(` · ${keeper}`)))),
    ],
    shortList(planMemory.map(([title, words]) => [`${title}: `, muted(words)]), 2),
  ];
}
