// The panes of words: findings, details with a kernel's source, and tables.

function summaryOf(run, chosen) {
  return run.summary.map(({ mark: color, text: [before, middle, after], node, range }) => element("p",
    color && mark(color), before,
    node ? chosen.linkTo(node, middle) : range ? link(middle, () => chosen.set({ range })) : middle, after));
}

/** A list that shows its first few items until asked for the rest. */
function shortList(items, few = 6) {
  const rows = items.filter(Boolean).map((item) => element("li", item));
  if (rows.length <= few + 1) return element("ul", rows);
  const list = element("ul", rows.slice(0, few), element("li", link("More…", () => {
    fill(list, rows);
    rows[few].querySelector("button")?.focus();
  })));
  return list;
}

function findingOf(finding, run, chosen, timeline) {
  const places = finding.nodes.map((id) => [chosen.linkTo(id), " ", muted(run.nodes[id].module ?? run.nodes[id].source)]);
  if (finding.places > places.length) places.push(muted(`and ${plural(finding.places - places.length, "other place")}`));
  const bar = timeline?.barOf(finding.event);
  const stake = finding.stake && element("span.stake", finding.stake);
  return element("details.finding", { open: "" },
    element("summary", finding.title, element("p", stake, stake && finding.source && muted(" · "), muted(finding.source))),
    element("p", finding.message),
    finding.advice && element("p", element("strong", "Try: "), finding.advice),
    shortList(places, 4),
    shortList([
      finding.range && link(`Call ${finding.call}`, () => chosen.set({ range: finding.range, node: finding.nodes[0] })),
      bar && link("Show on the timeline", () => chosen.set({ bar, node: bar.node })),
    ]));
}

/** Closes findings from the last on, until every title is in sight or only the first is open. */
function fitFindings() {
  const findings = [...document.querySelectorAll("details.finding")];
  const bottom = document.getElementById("findings").getBoundingClientRect().bottom;
  for (const finding of findings.slice(1).reverse())
    if (findings.at(-1).getBoundingClientRect().bottom > bottom) finding.open = false;
}

function refusalOf({ reason, count: ops, nodes }, chosen) {
  const kinds = nodes.map(([id, name], at) => [at > 0 && ", ", chosen.linkTo(id, name)]);
  return element("p", reason.charAt(0).toUpperCase(), reason.slice(1).replaceAll("-", " "), muted(` (${count(ops)}): `), kinds);
}

function noteOf({ node, range, text }, chosen) {
  const place = range
    ? link(`${duration(range[1] - range[0])} from ${duration(range[0])}`, () => chosen.set({ range }))
    : node > 0 && chosen.linkTo(node);
  return element("div.note", place, element("p", text));
}

/** A stacked bar for a device, a rank or a step. */
function stepOf(step, run, chosen) {
  const total = step.times.reduce((sum, time) => sum + time, 0);
  const pieces = run.parts.map(({ label, color }, at) => step.times[at] > 0 && element("span", {
    style: `flex: ${step.times[at] / total}; background: ${color}`,
    title: `${label}: ${duration(step.times[at])}, ${Math.round(100 * step.times[at] / total)}%`,
  }));
  return element("div.step",
    step.range ? link(step.label, () => chosen.set({ range: step.range })) : element("strong", step.label),
    muted(` ${[duration(total), step.remark].filter(Boolean).join(" · ")}`),
    element("div.stack", { style: `width: ${100 * step.length}%` }, pieces));
}

function legendOf(run) {
  return element("p.legend", run.parts.map(({ label, meaning, color }) =>
    element("span", { title: meaning }, element("i", { style: `background: ${color}` }), label)));
}

function findingsPane(run, chosen, timeline, conclusion) {
  const section = (title, rows, show = (all) => all) => rows.length > 0 && [element("h3", title), show(rows)];
  const groups = run.groups.map((group, at) => {
    const place = group.plan > 1 ? run.plans[group.plan]?.title : run.nodes[group.node]?.module;
    return [chosen.linkTo(group.node, `Group ${at + 1}`), ` ${plural(group.opCount, "op")}`, place && muted(` · ${place}`)];
  });
  const leftOut = section("Left out of this page", run.leftOut.map((text) => element("p.muted", text)));
  const showLeftOut = () => leftOut[0].scrollIntoView();
  return pane("findings", "Findings",
    element("div.bar", element("h2", "Findings"), element("span.stretch"), leftOut && link("What is left out", showLeftOut)),
    element("div.scroll.words", { tabindex: 0 },
      conclusion && element("p", element("strong", "Comparison: "), conclusion),
      run.error && [
        element("p", mark("error"), "The run did not complete", run.failedNode > 0 && [": it ended in ", chosen.linkTo(run.failedNode)]),
        element("p.error", run.error),
      ],
      summaryOf(run, chosen),
      run.headlines.map((text) => element("p", text)),
      run.steps.filter((step) => !step.range).map((step) => stepOf(step, run, chosen)),
      run.checks.map((text) => element("p.muted", text)),
      run.warnings.map((text) => element("p", element("span.stake", "Warning: "), text)),
      section("Notes", run.notes.map((note) => noteOf(note, chosen))),
      run.findings.map((finding) => findingOf(finding, run, chosen, timeline)),
      !run.findings.length && !run.error && element("p.finding.muted", "No findings."),
      section("Where each step's time goes", run.steps.filter((step) => step.range).map((step) => stepOf(step, run, chosen)), shortList),
      run.steps.length > 0 && legendOf(run),
      run.gpu && element("p.muted", run.gpu),
      memoryOf(run, chosen),
      section("Plans", run.planRows.map(([number, title, time, remark]) => [
        mark(number ? "node" : "break"), title, muted(` · ${[remark, time].filter(Boolean).join(" · ")}`),
      ]), (rows) => shortList(rows, 12)),
      section("Fused", groups, (rows) => shortList(rows, 12)),
      section("Not fused", run.refusals.map((refusal) => refusalOf(refusal, chosen))),
      leftOut));
}

function describeNode(run, chosen) {
  const { node } = chosen;
  const group = run.groups[chosen.group - 1];
  const isGroup = group?.node === chosen.now.node;
  const guard = run.guards[node.guard - 1];
  const code = (text) => text && element("code", text);
  return [
    facts([
      ["Ops", isGroup && group.ops],
      ["Group", group && !isGroup && chosen.linkTo(group.node)],
      ["Module", node.module],
      ["Python", node.source && [`${node.source}\n`, code(node.python)]],
      ["Expects", code(guard?.expects)],
      ["Checks", guard && `${count(guard.passes)} passed, ${count(guard.failures)} failed`],
      ["First failure", guard?.firstFailure],
      ["Not fused", node.refusal],
      ["IR", !isGroup && !guard && code(node.ir)],
    ]),
    run.notes.filter((note) => note.node === chosen.now.node).map((note) => element("div.note", element("p", note.text))),
  ];
}

function describeBar(bar) {
  return [
    bar.merged > 0 && element("p.muted", "These were too short to fit in this page one by one. The session has them all."),
    facts([
      ["Duration", durationOf(bar)],
      ["Starts at", duration(bar.start)],
      ["Track", [bar.lane.section.title, bar.lane.section.place].filter(Boolean).join(", ")],
      ...bar.launch,
      ["Full name", bar.label.full && element("code", bar.label.full)],
    ]),
  ];
}

/** The title and the words for whatever is selected. */
function describe(run, chosen) {
  const { bar, box, calls, name } = chosen.now;
  const callWords = calls && [element("p", calls.meaning), facts([["State", calls.state], ["Inputs", calls.inputs]])];
  if (bar) {
    const owner = chosen.node && bar.label.color !== "node" && element("p", "In ", chosen.linkTo(bar.node));
    return [bar.text, [callWords, describeBar(bar), owner, chosen.node && describeNode(run, chosen)]];
  }
  if (chosen.node) return [chosen.node.title, describeNode(run, chosen)];
  if (calls) return [calls.first === calls.last ? `Call ${calls.first}` : `Calls ${calls.first}–${calls.last}`, callWords];
  if (name) return [name, element("p.muted", "Its events are lit in the timeline.")];
  if (box) {
    const inside = box.holds.filter((id) => run.nodes[id] && run.nodes[id].color !== "profile");
    const links = inside.map((id) => [chosen.linkTo(id), " ", muted(run.nodes[id].module)]);
    return [box.title, [element("p", box.summary), shortList(links, 12)]];
  }
  return ["About this run", [element("p", run.timesExplanation), facts(run.environment)]];
}

function sourceOf(run, number) {
  const group = run.groups[number - 1];
  const text = run.sources[group.cuda];
  const copy = element("button", {
    onclick: () => {
      getSelection().selectAllChildren(code);
      navigator.clipboard?.writeText(text).then(() => (copy.textContent = "Copied"), () => {});
    },
  }, "Copy");
  const bar = element("div.bar.source-bar", element("h2", mark("group"), `${group.language} of group ${number}`), element("span.stretch"), text && copy);
  if (!text) return [bar, element("p.words.muted", `This group has no ${group.language} source. ${group.problem}`)];
  const code = element("div.code", { id: "cuda" });
  for (const line of text.split("\n")) code.append(codeLine(line, "cuda"));
  const view = element("div.scroll", { tabindex: 0, role: "group", "aria-label": "Kernel source" }, code);
  return [bar, group.launch && element("p.launch.muted", group.launch), view];
}

function detailsPane(run, chosen) {
  const root = pane("details", "Details");
  chosen.follow(() => {
    const [title, words] = describe(run, chosen);
    const hadFocus = root.contains(document.activeElement);
    const view = element("div.scroll.words", { tabindex: 0 }, words);
    root.classList.toggle("with-source", chosen.group > 0);
    fill(root, element("div.bar", element("h2.stretch", { title }, title)), view, chosen.group > 0 && sourceOf(run, chosen.group));
    if (hadFocus) view.focus();
    // Every source starts with the same few macros; the reader wants the kernel.
    const kernel = [...root.querySelectorAll("#cuda > div")].find((line) => /__global__|^@triton\.jit/.test(line.textContent));
    if (kernel) kernel.closest(".scroll").scrollTop = kernel.offsetTop - kernel.parentElement.offsetTop;
    const { node, now } = chosen;
    const status = [title, now.bar && durationOf(now.bar), node?.module, node?.source, node?.python];
    document.getElementById("status").textContent = node || now.bar || now.box
      ? status.filter(Boolean).join("  ·  ")
      : "Select a node, a group or an event. ? lists the keys.";
  });
  return root;
}

function tablesPane(run, chosen) {
  const scope = element("span.muted.stretch");
  const view = element("div.scroll");
  const tabs = run.tables.map((table, at) => element("button", { onclick: () => show(at) }, table.title));
  function show(number) {
    const table = run.tables[number];
    const rows = table.rows.map(([name, ...figures]) => element("tr",
      element("td", { title: name }, link(withoutAten(name), () => chosen.set({ name }))), figures.map((figure) => element("td", figure))));
    const heads = ["Name", "Count", "Self", "Share", "Median"].map((head) => element("th", { scope: "col" }, head));
    fill(view, element("table", element("thead", element("tr", heads)), element("tbody", rows)));
    scope.textContent = table.scope;
    tabs.forEach((tab, at) => tab.setAttribute("aria-pressed", at === number));
  }
  if (tabs.length) show(0);
  else fill(view, element("p.words.muted", "No op was recorded."));
  chosen.follow(({ name }) => {
    for (const row of view.querySelectorAll("tbody tr")) row.classList.toggle("selected", row.firstChild.title === name);
  });
  return pane("tables", "Tables", element("div.bar", tabs, scope), view);
}
