const gutter = 140;
const rulerHeight = 22;
const laneHeight = 18;

/** See BarWriter in sessions/page/timeline.cpp. */
function readLane(numbers, section, run) {
  const lane = { section, bars: [] };
  for (let at = 0, start = 0; at < numbers.length; at += 5) {
    const [gap, length, label, node, launch] = numbers.slice(at, at + 5);
    const words = label < 0 ? { text: `${count(-label)} merged`, color: section.color } : run.labels[label];
    const owner = words.color === "node" && run.nodes[node];
    start += gap;
    lane.bars.push({
      lane, node, start, end: start + length, index: at / 5, label: words, merged: Math.max(-label, 0),
      text: owner ? [owner.title, owner.module].filter(Boolean).join(" · ") : words.text,
      color: owner ? owner.color : words.color,
      launch: run.labels[launch]?.facts ?? [],
    });
  }
  return lane;
}

/** The index of the first bar that ends at this time or later. */
function firstReaching(bars, time) {
  let [low, high] = [0, bars.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bars[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nearestBar(bars, time) {
  const at = firstReaching(bars, time);
  const [before, after] = [bars[at - 1], bars[at]];
  return !after || (before && time - before.end < after.start - time) ? before : after;
}

class Timeline {
  constructor(run, chosen) {
    Object.assign(this, { run, chosen, isLit: () => false });
    let top = rulerHeight;
    this.sections = run.sections.map((section) => {
      const lanes = section.lanes.map((numbers, depth) => ({ top: top + 3 + depth * laneHeight, numbers }));
      const placed = { ...section, top, height: lanes.length * laneHeight + 6 };
      placed.lanes = lanes.map((lane) => Object.assign(readLane(lane.numbers, placed, run), { top: lane.top }));
      top += placed.height;
      return placed;
    });
    this.height = top;
    this.lanes = this.sections.flatMap((section) => section.lanes);
    this.first = Math.min(...this.lanes.map((lane) => lane.bars[0].start));
    this.last = Math.max(this.first + 1, ...this.lanes.map((lane) => lane.bars.at(-1).end));
    this.build();
    this.listen();
    chosen.follow((now) => this.follow(now));
  }

  build() {
    this.canvas = element("canvas");
    this.spacer = element("div");
    const label = "Timeline. The arrows select an event; W, A, S and D zoom and pan.";
    this.view = element("div.scroll.tracks", { tabindex: 0, role: "application", "aria-label": label }, this.canvas, this.spacer);
    const stretches = this.run.calls.map((calls) => {
      const several = calls.last > calls.first;
      const onclick = () => this.chosen.set({ calls, range: calls.range });
      return element("button", { title: calls.meaning, onclick }, mark(calls.color),
        `${calls.first}${several ? `–${calls.last}` : ""} ${calls.state} `, muted(`${several ? "median " : ""}${calls.median}`));
    });
    const bar = element("div.bar", element("h2", "Timeline"), element("div.calls", stretches),
      tool("−", "Zoom out", () => this.zoomBy(2)), tool("+", "Zoom in", () => this.zoomBy(0.5)),
      tool("Fit", "Fit the whole run", () => this.showRange(this.first, this.last)));
    this.root = pane("timeline", "Timeline", bar, this.view);
  }

  listen() {
    const fitSelected = () => this.bar && this.showRange(this.bar.start, this.bar.end);
    onDrag(this.canvas, (dx, dy) => {
      this.view.scrollTop -= dy;
      this.panBy(-dx);
    }, (event) => this.choose(this.barAt(event)));
    this.canvas.addEventListener("dblclick", fitSelected);
    this.canvas.addEventListener("pointermove", (event) => {
      const bar = this.barAt(event);
      this.canvas.title = bar ? `${bar.text}\n${durationOf(bar)}`.trim() : "";
      this.canvas.style.cursor = bar ? "pointer" : "";
    });
    this.canvas.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoomBy(Math.exp(clamp(event.deltaY, -60, 60) / 150), this.timeAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.panBy(event.deltaX);
      else if (event.shiftKey) this.panBy(event.deltaY);
      else return;
      event.preventDefault();
    }, { passive: false });
    onKeys(this.view, {
      w: () => this.zoomBy(0.7), s: () => this.zoomBy(1 / 0.7), a: () => this.panBy(-80), d: () => this.panBy(80),
      f: fitSelected, 0: () => this.showRange(this.first, this.last),
      ArrowLeft: () => this.step(-1, 0), ArrowRight: () => this.step(1, 0),
      ArrowUp: () => this.step(0, -1), ArrowDown: () => this.step(0, 1),
    });
    this.view.addEventListener("scroll", () => this.draw());
  }

  start() {
    const [from, to] = this.run.wholeRange;
    this.showRange(...(to > from ? [from, Math.min(to, this.last)] : [this.first, this.last]));
    new ResizeObserver(() => this.draw()).observe(this.view);
  }

  /** Where the run's data says that an event is. */
  barOf(event) {
    const [section, lane, index] = this.run.eventPlaces[event] ?? [];
    return this.sections[section]?.lanes[lane].bars[index];
  }

  get nsPerPixel() {
    return this.span / Math.max(this.view.clientWidth - gutter, 1);
  }

  timeAt(x) {
    return this.from + (x - gutter) * this.nsPerPixel;
  }

  barAt({ offsetX, offsetY }) {
    const y = offsetY + this.view.scrollTop;
    const lane = this.lanes.find(({ top }) => y >= top && y < top + laneHeight);
    if (!lane || offsetX < gutter || offsetY < rulerHeight) return undefined;
    const time = this.timeAt(offsetX);
    const bar = nearestBar(lane.bars, time);
    return Math.max(bar.start - time, time - bar.end) <= 3 * this.nsPerPixel ? bar : undefined;
  }

  setView(from, span) {
    const whole = this.last - this.first;
    this.span = clamp(span, 20, Math.max(whole * 1.1, 20));
    this.from = clamp(from, this.first - this.span * 0.05, this.last - this.span * 0.95);
    this.draw();
  }

  showRange(from, to) {
    const span = Math.max(to - from, 20);
    this.setView(from - span * 0.03, span * 1.06);
  }

  panBy(pixels) {
    this.setView(this.from + pixels * this.nsPerPixel, this.span);
  }

  /** About the selected event if that is in sight, else about the middle. */
  zoomBy(factor, about) {
    const middle = this.bar && (this.bar.start + this.bar.end) / 2;
    about ??= this.bar && middle > this.from && middle < this.from + this.span ? middle : this.from + this.span / 2;
    const span = Math.max(this.span * factor, 20);
    this.setView(about - ((about - this.from) * span) / this.span, span);
  }

  choose(bar) {
    const call = bar?.label.call;
    const calls = this.run.calls.find(({ first, last }) => call >= first && call <= last);
    this.chosen.set({ bar, node: bar?.node, calls, from: this });
  }

  step(sideways, down) {
    const old = this.bar;
    let bar = nearestBar(this.lanes[0].bars, this.from + this.span / 2);
    if (old && sideways) bar = old.lane.bars[old.index + sideways];
    else if (old) bar = nearestBar(this.lanes[this.lanes.indexOf(old.lane) + down]?.bars ?? [], (old.start + old.end) / 2);
    if (!bar) return;
    this.choose(bar);
    this.reveal(bar);
  }

  reveal(bar) {
    if (bar.end < this.from || bar.start > this.from + this.span) this.setView((bar.start + bar.end - this.span) / 2, this.span);
    this.view.scrollTop = clamp(this.view.scrollTop, bar.lane.top + laneHeight + 3 - this.view.clientHeight, bar.lane.top - rulerHeight - 3);
  }

  follow({ bar, name, range, from }) {
    const nodes = this.chosen.timedNodes();
    this.bar = bar;
    this.isLit = (each) => nodes.has(each.node) || (each.label.text === name && !each.merged);
    if (from !== this && range) {
      this.showRange(...range);
    } else if (from !== this && bar) {
      const length = bar.end - bar.start;
      this.showRange(bar.start - 2 * length, bar.end + 2 * length);
      this.reveal(bar);
    } else if (from !== this) {
      const lit = this.lanes.flatMap((lane) => lane.bars.filter(this.isLit));
      const seen = lit.find((each) => each.end >= this.from && each.start <= this.from + this.span);
      if (lit.length) this.reveal(seen ?? lit.findLast((each) => each.lane === lit[0].lane));
    }
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.view;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    this.spacer.style.height = `${Math.max(this.height - height, 0)}px`;
    new TimelinePainter(this, width, height).paint();
  }
}

class TimelinePainter {
  constructor(timeline, width, height) {
    const style = getComputedStyle(timeline.view);
    const colors = {};
    Object.assign(this, { timeline, width, height, scroll: timeline.view.scrollTop, nsPerPixel: timeline.nsPerPixel });
    this.color = (name) => (colors[name] ??= style.getPropertyValue(`--${name}`));
    this.pen = timeline.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `12px ${style.fontFamily}`;
    this.pen.textBaseline = "middle";
  }

  xOf(time) {
    return Math.round(clamp(gutter + (time - this.timeline.from) / this.nsPerPixel, gutter - 4, this.width + 4));
  }

  rect(color, x, y, width, height, opacity = 1) {
    Object.assign(this.pen, { fillStyle: this.color(color), globalAlpha: opacity });
    this.pen.fillRect(x, y, width, height);
  }

  /** Returns the width that it took. */
  text(color, text, x, y, room) {
    let shown = text;
    for (let length = text.length, width; (width = this.pen.measureText(shown).width) > room; ) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
      if (length < 2) return 0;
      shown = `${text.slice(0, length)}…`;
    }
    Object.assign(this.pen, { fillStyle: this.color(color), globalAlpha: 1 });
    this.pen.fillText(shown, x, y);
    return this.pen.measureText(shown).width;
  }

  /** Each is a time and its label, which has as many digits as tell it from the next. */
  ticks() {
    const { from, span } = this.timeline;
    const least = Math.max(110 * this.nsPerPixel, 1);
    const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
    const [unit, size] = unitFor(Math.max(Math.abs(from), Math.abs(from + span)));
    const digits = Math.max(0, Math.round(Math.log10(size)) - Math.floor(Math.log10(step) + 1e-9));
    const times = Array.from({ length: Math.ceil(span / step) }, (_, at) => (Math.ceil(from / step) + at) * step);
    return times.map((time) => [this.xOf(time), `${(time / size).toFixed(digits)} ${unit}`]);
  }

  paint() {
    const { width, height, timeline } = this;
    const ticks = this.ticks();
    this.rect("canvas", 0, 0, width, height);
    for (const [x] of ticks) this.rect("border", x, 0, 1, height, 0.5);
    const range = timeline.chosen.now.range;
    if (range) this.rect("accent", this.xOf(range[0]), 0, Math.max(this.xOf(range[1]) - this.xOf(range[0]), 1), height, 0.07);
    for (const lane of timeline.lanes)
      if (lane.top + laneHeight > this.scroll && lane.top < this.scroll + height) this.lane(lane);
    this.rect("base", 0, 0, gutter, height);
    for (const section of timeline.sections) {
      const bottom = section.top + section.height - this.scroll;
      const y = clamp(rulerHeight + 12, section.top - this.scroll + 12, bottom - 12);
      const taken = this.text("text", section.title, 10, y, gutter - 14);
      const below = bottom - y > 26;
      this.text("muted", section.place, below ? 10 : taken + 16, below ? y + 16 : y, gutter - (below ? 14 : taken + 20));
      this.rect("border", 0, bottom - 1, width, 1);
    }
    this.rect("base", 0, 0, width, rulerHeight);
    for (const [x, label] of ticks) {
      this.rect("edge", x, rulerHeight - 8, 1, 8);
      this.text("muted", label, x + 4, rulerHeight / 2, Infinity);
    }
    this.rect("border", 0, rulerHeight - 1, width, 1);
    this.rect("border", gutter - 1, 0, 1, height);
  }

  lane({ bars, top }) {
    const { from, span, isLit, bar: selected } = this.timeline;
    const y = top - this.scroll;
    let painted = -Infinity;
    for (let at = firstReaching(bars, from); at < bars.length && bars[at].start <= from + span; ++at) {
      const bar = bars[at];
      const left = this.xOf(bar.start);
      const width = Math.max(this.xOf(bar.end) - left, 1);
      const lit = bar === selected || isLit(bar);
      if (left + width > painted || lit) this.bar(bar, left, y, width, lit);
      painted = left + width;
    }
    if (selected?.lane.bars !== bars) return;
    Object.assign(this.pen, { strokeStyle: this.color("text"), globalAlpha: 1, lineWidth: 2 });
    this.pen.strokeRect(this.xOf(selected.start) - 1, y, this.xOf(selected.end) - this.xOf(selected.start) + 2, laneHeight - 1);
  }

  bar(bar, left, y, width, lit) {
    const height = laneHeight - 1;
    const hasRole = ["group", "guard", "fallback", "profile"].includes(bar.color);
    if (lit) {
      this.rect(hasRole ? bar.color : "accent", left, y, width, height);
    } else {
      this.rect(bar.color, left, y, width, height, bar.merged ? 0.14 : bar.color === "node" ? 0.22 : 0.34);
      this.rect(bar.color, left, y, 1, height, 0.7);
    }
    if (bar.merged) {
      for (let x = left + 4; x < left + width; x += 4) this.rect(lit ? "base" : bar.color, x, y, 1, height, 0.3);
    }
    const start = Math.max(left, gutter) + 4;
    if (width > 28) this.text(lit ? "base" : "text", withoutAten(bar.text), start, y + laneHeight / 2, left + width - start - 3);
  }
}
