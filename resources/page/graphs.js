/** A graph as a picture that scrolls and zooms. */
class PictureView {
  constructor(picture, chosen) {
    this.chosen = chosen;
    this.svg = document.getElementById(`picture-${picture.number}`).content.firstElementChild.cloneNode(true);
    this.svg.setAttribute("aria-hidden", "true");
    this.size = this.svg.viewBox.baseVal;
    this.parts = picture.boxes.map(([x, y, width, height, node, title, summary, holds]) => {
      const shape = document.createElementNS(this.svg.namespaceURI, "rect");
      const outline = { x: x - 3, y: y - 3, width: width + 6, height: height + 6, rx: 7, class: "box" };
      for (const [name, value] of Object.entries(outline)) shape.setAttribute(name, value);
      shape.appendChild(document.createElementNS(this.svg.namespaceURI, "title")).textContent = title;
      this.svg.append(shape);
      return { shape, node, title, summary, holds };
    });
    // The badge where the run ended stays above the selection's outline.
    const badge = [...this.svg.querySelectorAll("text")].find((text) => /^(failed|stopped) here$/.test(text.textContent));
    if (badge) this.svg.append(badge.previousElementSibling, badge);
    this.view = element("div.scroll.picture", this.svg);
    onDrag(this.view, (dx, dy) => this.view.scrollBy(-dx, -dy), (event) => {
      if (event.target !== this.view) this.choose(this.parts.find((part) => part.shape === event.target));
    });
    onKeys(this.view, {
      "+": () => this.zoomBy(1.25),
      "=": () => this.zoomBy(1.25),
      "-": () => this.zoomBy(0.8),
      0: () => this.fit(),
    });
    this.view.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top } = this.view.getBoundingClientRect();
      this.zoomBy(Math.exp(-clamp(event.deltaY, -60, 60) / 250), event.clientX - left, event.clientY - top);
    }, { passive: false });
  }

  /** As wide as the pane, unless that would be too small to read. */
  start() {
    this.setZoom(clamp((this.view.clientWidth - 16) / this.size.width, 0.8, 1));
    const [pane, first] = [this.view, this.parts[0]?.shape ?? this.svg].map((each) => each.getBoundingClientRect());
    this.view.scrollLeft += first.left - pane.left - (this.view.clientWidth - first.width) / 2;
  }

  choose(part) {
    this.chosen.set(part ? { node: part.node, box: part, from: this } : { from: this });
  }

  setZoom(zoom) {
    this.zoom = zoom;
    this.svg.setAttribute("width", this.size.width * zoom);
    this.svg.setAttribute("height", this.size.height * zoom);
  }

  fittingZoom() {
    const { offsetWidth, offsetHeight } = this.view;
    return Math.min(1, (offsetWidth - 16) / this.size.width, (offsetHeight - 16) / this.size.height);
  }

  fit() {
    this.setZoom(this.fittingZoom());
  }

  /** The point (x, y) of the pane stays where it is. */
  zoomBy(factor, x = this.view.clientWidth / 2, y = this.view.clientHeight / 2) {
    const [pane, before] = [this.view.getBoundingClientRect(), this.svg.getBoundingClientRect()];
    const across = (pane.left + x - before.left) / before.width;
    const down = (pane.top + y - before.top) / before.height;
    this.setZoom(clamp(this.zoom * factor, Math.min(this.fittingZoom(), 0.5), 3));
    const after = this.svg.getBoundingClientRect();
    this.view.scrollBy(after.left + across * after.width - pane.left - x, after.top + down * after.height - pane.top - y);
  }
}

/** A graph as IR text, whose lines select their nodes. */
class TextView {
  constructor(lines, chosen) {
    this.chosen = chosen;
    const code = element("div.code.ir");
    this.parts = [];
    for (const [text, node] of lines) {
      const shape = code.appendChild(codeLine(text, "ir"));
      if (!node) continue;
      const part = { shape, node, holds: [node] };
      shape.classList.add("has-node");
      shape.addEventListener("click", () => this.choose(part));
      this.parts.push(part);
    }
    this.view = element("div.scroll", code);
  }

  start() {}

  choose(part) {
    this.chosen.set({ node: part.node, box: part, from: this });
  }
}

/** One of a plan's graphs, in whichever of its forms the reader chose. */
class GraphPane {
  constructor(title, chosen, extra) {
    Object.assign(this, { title, chosen, extra, form: "folded" });
    this.root = pane(title.toLowerCase(), `${title} graph`);
  }

  show(side) {
    this.side = side;
    this.root.hidden = !side;
    if (!side) return;
    const pictures = side.pictures.length === 2 ? [["folded", "Folded"], ["open", "All open"]] : [["folded", "Picture"]];
    const forms = [...pictures.slice(0, side.pictures.length), ["text", "IR text"]];
    const form = forms.some(([name]) => name === this.form) ? this.form : forms[0][0];
    this.choice = chooser(`${this.title} graph's form`, forms, form, (name) => this.chooseForm(name));
    this.tools = [
      tool("−", "Zoom out", () => this.shown.zoomBy(0.8)),
      tool("+", "Zoom in", () => this.shown.zoomBy(1.25)),
      tool("Fit", "Fit the whole graph", () => this.shown.fit()),
    ];
    const colors = new Set(side.pictures.at(-1)?.boxes.map(([, , , , node]) => this.chosen.run.nodes[node]?.color));
    const roles = ["Profile", "Guard", "Group", "Fallback", "Break"].filter((role) => colors.has(role.toLowerCase()));
    this.legend = element("span.legend.stretch", roles.map((role) => element("span", mark(role.toLowerCase()), role)));
    this.hint = muted(side.pictures.length ? "A line selects its node" : "No picture: see “What is left out”");
    const pass = element("span.muted.stretch.pass", { title: `Pass ${side.pass}` }, side.pass);
    this.shown = { view: element("div") };
    fill(this.root, element("div.bar", element("h2", this.title), pass, this.extra, this.choice), this.shown.view,
      element("div.bar.below", this.legend, this.hint, this.tools));
    this.showForm(form);
  }

  chooseForm(form) {
    this.form = this.choice.value = form;
    this.showForm(form);
    this.start();
  }

  showForm(form) {
    const old = this.shown.view;
    const isText = form === "text";
    this.shown = isText
      ? new TextView(this.side.lines, this.chosen)
      : new PictureView(this.side.pictures[form === "open" ? 1 : 0], this.chosen);
    const view = this.shown.view;
    view.tabIndex = 0;
    view.setAttribute("role", "application");
    view.setAttribute("aria-label", `${this.title} graph. The up and down arrows select a node.`);
    onKeys(view, { ArrowDown: () => this.step(1), ArrowUp: () => this.step(-1) });
    if (form === "folded" && this.side.pictures.length === 2)
      view.addEventListener("dblclick", () => this.chosen.now.box?.summary && this.chooseForm("open"));
    old.replaceWith(view);
    for (const each of [this.legend, ...this.tools]) each.hidden = isText;
    this.hint.hidden = !isText;
  }

  /** Once both panes have their sizes. */
  start() {
    if (!this.side) return;
    this.shown.start();
    this.follow(this.chosen.now);
  }

  step(by) {
    const parts = this.shown.parts;
    const part = parts[clamp(parts.indexOf(this.current) + by, 0, parts.length - 1)];
    if (!part) return;
    this.shown.choose(part);
    bringIntoView(this.shown.view, part.shape, this.shown instanceof PictureView);
  }

  follow({ node, box, from }) {
    if (!this.side) return;
    const sought = node ? [node] : (box?.holds ?? []);
    const nodes = new Set(sought.flatMap((each) => this.side.standIns[each] ?? [each]));
    const parts = this.shown.parts;
    const related = new Set(parts.filter((part) => part.holds.some((each) => nodes.has(each))));
    const selected = parts.includes(box) ? box : node && parts.find((part) => part.node === node);
    for (const part of parts) {
      part.shape.classList.toggle("selected", part === selected);
      part.shape.classList.toggle("related", part !== selected && related.has(part));
    }
    this.current = selected || related.values().next().value;
    if (this.current && from !== this.shown)
      bringIntoView(this.shown.view, this.current.shape, this.shown instanceof PictureView);
  }
}

/** The graphs before and after fusion, of the plan that holds the selection. */
class Graphs {
  constructor(run, chosen) {
    this.run = run;
    const plans = Object.entries(run.plans).map(([id, plan]) => [id, plan.title]);
    this.planChoice = chooser("Plan", plans, plans[0][0], (plan) => {
      this.show(plan);
      this.planChoice.focus();
    });
    this.panes = [new GraphPane("Before", chosen), new GraphPane("After", chosen, this.planChoice)];
    this.root = element("div", { id: "graphs" }, this.panes.map((each) => each.root));
    chosen.follow((now) => {
      const plan = chosen.node?.plan;
      if (!now.box && plan && plan !== Number(this.planChoice.value)) this.show(plan);
      else for (const each of this.panes) each.follow(now);
    });
  }

  start() {
    this.show(this.planChoice.value);
  }

  show(plan) {
    this.planChoice.value = plan;
    const sides = this.run.plans[plan].sides;
    this.panes[1].title = sides.length > 1 ? "After" : "Graph";
    this.panes[0].show(sides.at(-2));
    this.panes[1].show(sides.at(-1));
    for (const each of this.panes) each.start();
  }
}
